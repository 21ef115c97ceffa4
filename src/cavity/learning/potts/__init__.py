"""Potts models from alignments of proteins and RNA."""
