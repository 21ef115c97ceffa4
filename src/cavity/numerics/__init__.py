"""Numerical machinery that knows nothing of graphical models."""
