"""The networks, what they read, and where they run."""
