"""Files, to and from models and results."""
