"""Thermodynamics against temperature."""
