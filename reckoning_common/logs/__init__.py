"""Sensor logs in text tables: the names of their columns, their stamps, and folders of them."""
