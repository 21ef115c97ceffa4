"""Tensor-train elimination, for graphs that can be drawn nearly flat."""
