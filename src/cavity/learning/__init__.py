"""The inverse problem: couplings and fields from data."""
