"""Pictures of results. Each function returns a Matplotlib figure and computes nothing."""
