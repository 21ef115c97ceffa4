"""Region graphs: the sets of variables that a method treats exactly, and their counting numbers."""
