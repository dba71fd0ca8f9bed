# ViFiT's people as obstacles for Nav2. suite.launch.py adds all this to your Nav2 parameters.
# To do that by hand, add these entries to your own lists, with people_layer before the inflation
# layer, and copy the blocks. sensor_frame is the costmap's robot_base_frame.

local_costmap:
  local_costmap:
    ros__parameters:
      plugins: [people_layer]
      # A layer of their own, so that clearing people never clears what another sensor saw.
      people_layer:
        # Of its two voxels, rays only ever pass the lower. A cleared cell is then unknown, not
        # free, and leaves the other layers' word standing, unexplored space included.
        plugin: nav2_costmap_2d::VoxelLayer
        z_voxels: 2
        origin_z: -5.0
        z_resolution: 10.0
        unknown_threshold: 0
        min_obstacle_height: -5.0
        max_obstacle_height: 5.0
        observation_sources: people clearing
        people:
          topic: /vifit/people
          data_type: PointCloud2
          sensor_frame: base_link
          min_obstacle_height: -5.0
          max_obstacle_height: 5.0
          obstacle_max_range: 6.0
        clearing:
          topic: /vifit/people/clearing
          data_type: PointCloud2
          sensor_frame: base_link
          min_obstacle_height: -5.0
          max_obstacle_height: 5.0
          marking: false
          clearing: true
          raytrace_max_range: 9.0  # Past the marks, by more than the robot drives in an update.

global_costmap:
  global_costmap:
    ros__parameters:
      plugins: [people_layer]
      people_layer:
        plugin: nav2_costmap_2d::VoxelLayer
        z_voxels: 2
        origin_z: -5.0
        z_resolution: 10.0
        unknown_threshold: 0
        min_obstacle_height: -5.0
        max_obstacle_height: 5.0
        observation_sources: people clearing
        people:
          topic: /vifit/people
          data_type: PointCloud2
          sensor_frame: base_link
          min_obstacle_height: -5.0
          max_obstacle_height: 5.0
          obstacle_max_range: 6.0
        clearing:
          topic: /vifit/people/clearing
          data_type: PointCloud2
          sensor_frame: base_link
          min_obstacle_height: -5.0
          max_obstacle_height: 5.0
          marking: false
          clearing: true
          raytrace_max_range: 9.0

collision_monitor:
  ros__parameters:
    observation_sources: [people]
    people:
      type: pointcloud
      topic: /vifit/people
      min_height: -5.0
      max_height: 5.0
    polygons: [PeopleApproach]
    PeopleApproach:
      type: polygon
      action_type: approach
      footprint_topic: local_costmap/published_footprint
      sources_names: [people]
      time_before_collision: 1.2
      simulation_time_step: 0.1
      min_points: 1
