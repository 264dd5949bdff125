"""Tell a wrong model from a noisy one. `pipeline` has the whole method on one page."""
