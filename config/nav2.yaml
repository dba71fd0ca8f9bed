# This package's nodes, as Nav2 needs them. The wildcards match any namespace.
/**/odom_node:
  ros__parameters:
    two_d_mode: true  # Nav2's costmaps are flat, and drop scans that drift above or below them.
/**/vifit_node:
  ros__parameters:
    people_radius: 1.0  # A body, half a metre of clearance, and the error of place and grid.
    people_lookahead: 5.0  # Nav2 takes every obstacle to stand still.

# Each of these servers has an odom_topic of its own. nav2.launch.py sets them all; if you start
# Nav2 yourself, put them in its parameter file.
/**/controller_server:
  ros__parameters:
    odom_topic: odom
/**/bt_navigator:
  ros__parameters:
    odom_topic: odom
/**/velocity_smoother:
  ros__parameters:
    odom_topic: odom
/**/docking_server:
  ros__parameters:
    odom_topic: odom
/**/following_server:
  ros__parameters:
    odom_topic: odom
