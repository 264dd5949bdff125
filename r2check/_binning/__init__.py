"""Gather rows, bin their features and sum within cells. It knows nothing of tests."""
