"""A simulated robot crosses a walker's path while its camera drops out: the whole suite, live."""
