# A road car with a consumer IMU.
max_speed: 45.0
gyro_noise: 0.001
accel_noise: 0.01
vibration_noise: 0.3
side_model: [0.0, 0.0, -0.004]
rise_model: [0.0, 0.0, -0.004]
vehicle_model_std: [0.08, 1.0, 0.003]
side_noise: 0.01
rise_noise: 0.03
slip_noise: 0.005

# Cars' wheelbases and wheels differ by a scale, which the filter finds. How hard a car shakes says
# little of its speed, so the transformer's only keeps the filter in the right range.
network_speed_weight: 0.3
network_match_weight: 0.4
network_scale_std: 0.06
