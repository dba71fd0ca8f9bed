"""Filling recordings, baselines, metrics and reports."""
