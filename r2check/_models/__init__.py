"""Least squares under constraints, and other libraries' fitted models."""
