"""Methods whose regions are the single variables."""
