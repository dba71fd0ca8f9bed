"""Training and fine-tuning of the network."""
