# One Wi-Fi Fine Timing Measurement (IEEE 802.11mc) between a phone and an access point.
#
# ROS 2 identifies a type by a hash of its fields. Never change them: recorded bags depend on it.

uint8 STATUS_SUCCESS = 0      # the three values are those of Android's RangingResult
uint8 STATUS_FAILED = 1
uint8 STATUS_UNSUPPORTED = 2  # the responder does not speak 802.11mc

std_msgs/Header header        # stamp: when it was measured; frame_id: the phone, as in its Imu
string responder              # the access point's name or MAC address; may be empty
uint8 status                  # range and deviation mean something only with STATUS_SUCCESS
float64 range                 # m, signed: real phones report less than zero close to the responder
float64 deviation             # m, one standard deviation as the phone reports it; NaN if unknown
float64 rssi                  # dBm; NaN if unknown
uint16 attempts               # measurements tried in this burst; 0 if unknown
uint16 successes              # of which succeeded
