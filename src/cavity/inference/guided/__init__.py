"""Importance sampling guided by mini-buckets."""
