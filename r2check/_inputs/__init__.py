"""The one place where anything that a user holds becomes checked arrays with names."""
