"""Models and results: immutable flat arrays, with labels only at the edge."""
