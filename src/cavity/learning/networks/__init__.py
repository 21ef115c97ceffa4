"""Networks of variables with two or more categories, learned from rows of observations."""
