"""Every source of data, as one Recording type."""
