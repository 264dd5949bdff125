"""One mergeable kernel of weighted moments, and the scores that are formulas over it."""
