"""The forward problem: marginals, correlations and log Z of a model."""
