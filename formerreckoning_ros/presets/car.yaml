# Settings that differ from the defaults.
vibration_noise: 0.0
cruise_drift: 0.0
still_speed: 0.1
still_accel: 0.04
