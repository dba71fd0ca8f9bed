# Settings that differ from the defaults.
