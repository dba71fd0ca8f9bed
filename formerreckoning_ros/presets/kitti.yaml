# The KITTI car and its OXTS RT3003, tuned by cross-validation over the training drives.
imu_latency: 0.06
gravity: 9.8085
max_speed: 45.0

gyro_noise: 0.0004
gyro_bias: [0.0, 0.0, 0.000055]  # the Earth's rotation about the vertical, in Karlsruhe
gyro_bias_std: 0.0001
gyro_bias_drift: 0.000002
accel_noise: 0.04
accel_motion_noise: 0.003
accel_bias_std: 0.005
accel_bias_drift: 0.0002
vibration_noise: 0.0
hold_course: false

side_model: [0.0, -0.08, -0.004]
rise_model: [0.01, 1.2, -0.0047]
vehicle_model_std: [0.003, 0.3, 0.002]
side_noise: 0.03
rise_noise: 0.03
slip_noise: 0.008

network_match_weight: 0.15
network_speed_weight: 0.0  # this IMU and the matched filter know the speed far better
network_scale_std: 0.0015

# Tuned in the same way, for use_network: false.
without_network:
  gyro_noise: 0.0002
  accel_noise: 0.02
  rise_noise: 0.06
  slip_noise: 0.0007
  side_model: [-0.001, -0.08, -0.004]
  rise_model: [0.009, 1.2, -0.0047]
