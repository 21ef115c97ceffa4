"""The former places of three public names."""
