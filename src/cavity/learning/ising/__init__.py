"""Ising models from binary observations (thesis, chapter 5)."""
