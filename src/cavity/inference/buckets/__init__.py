"""The one weighted bucket tree: planned from scopes alone, and run for sums, maxima, bounds, slices and samples."""
