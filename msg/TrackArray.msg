# Everyone in one camera frame, whether or not that frame arrived.
#
# ROS 2 identifies a type by a hash of its fields. Never change them: recorded bags depend on it.

std_msgs/Header header  # stamp: the frame's time; frame_id: the camera's optical frame
bool frame_received     # false if no detections came for this frame
Track[] tracks
