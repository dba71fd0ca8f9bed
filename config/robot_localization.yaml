# The odometry node as one input of robot_localization's EKF. The wildcards match any namespace.
/**/odom_node:
  ros__parameters:
    publish_tf: false  # The EKF publishes odom -> base_link.

/**/ekf_filter_node:
  ros__parameters:
    frequency: 50.0
    two_d_mode: true
    publish_tf: true
    odom_frame: odom
    base_link_frame: base_link
    world_frame: odom
    # Only the twist: the pose is its integral, and fusing both would count it twice. For the same
    # reason, do not also give the EKF the IMU or the wheels that the odometry node reads.
    odom0: odometry/inertial
    odom0_config: [false, false, false,  # position
                   false, false, false,  # orientation
                   true,  true,  false,  # linear velocity
                   false, false, true,   # angular velocity
                   false, false, false]  # acceleration
    odom0_queue_size: 50
