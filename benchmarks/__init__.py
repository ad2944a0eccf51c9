"""Measurements and drills, run by hand from a checkout."""
