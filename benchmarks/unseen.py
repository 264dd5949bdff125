RIGHT, WRONG = {}, {}
