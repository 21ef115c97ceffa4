"""Belief propagation on a region graph."""
