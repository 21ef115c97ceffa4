"""Loop correction: a Gaussian on the regions' pattern accounts for the loops that the regions miss."""
