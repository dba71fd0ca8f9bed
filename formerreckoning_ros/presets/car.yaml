# A road car with a consumer IMU.
max_speed: 45.0
start_speed_std: 10.0
gyro_noise: 0.0003
accel_noise: 0.01
vibration_noise: 0.0
cruise_drift: 0.0
hold_course: false
side_model: [0.0, 0.0, -0.004]
rise_model: [0.0, 0.0, -0.004]
vehicle_model_std: [0.05, 1.0, 0.003]
side_noise: 0.03
rise_noise: 0.03
gap_turn_noise: 0.02
gap_bend: 1.0
still_speed: 0.1
still_accel: 0.04
still_muffling: 0.04
still_gyro_shake: 0.0015
still_accel_shake: 0.045
twist_noise: 0.04
slip_noise: 0.005
doubt_noise: 0.1
usual_accel: 1.2
correction_time: 0.5

# The network learned one car. Another's wheelbase and wheels differ by a scale, which the filter
# finds, and it shakes more or less strongly, which misleads the velocity head.
network_match_weight: 0.25
network_velocity_weight: 0.0
network_scale_std: 0.06
