"""What corrects the filter. Each file owns its state, and calls `ekf.correct`."""
