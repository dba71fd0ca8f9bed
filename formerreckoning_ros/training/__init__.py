"""Fitting settings and networks to recordings."""
