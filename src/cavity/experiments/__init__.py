"""The papers' figures and tables. Each is a declaration: what to measure, on which tasks, and how to label it."""
