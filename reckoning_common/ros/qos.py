"""Every QoS profile, named once."""

from rclpy.qos import DurabilityPolicy, HistoryPolicy, QoSProfile, ReliabilityPolicy

# Five seconds of a 1 kHz sensor, and the most that Fast DDS keeps. The stock sensor profile's 5
# is 50 ms at 100 Hz.
QUEUE_DEPTH = 5000

# Best effort matches any publisher.
SENSOR = QoSProfile(depth=QUEUE_DEPTH, reliability=ReliabilityPolicy.BEST_EFFORT)
# With this at both ends, a reader that falls behind holds the player up instead of losing messages.
LOSSLESS = QoSProfile(history=HistoryPolicy.KEEP_ALL)
# Reliable, which matches any subscriber. Nav2 asks for it.
OUTPUT = QoSProfile(depth=1000)
# A fast replay sends that many in a fifth of a second, for which a busy reader may well be away.
REPLAY_OUTPUT = QoSProfile(depth=QUEUE_DEPTH)
# Reliable, and deep enough for many phones whose batches of a second may all come at once.
BATCHES = QoSProfile(depth=QUEUE_DEPTH)
# For requests, and for large messages of which only the newest matters.
LATEST = QoSProfile(depth=10)
# Reliable where the camera is: see large_input.py. Keeping only the last never holds the camera up.
IMAGES = QoSProfile(depth=5)
IMAGES_BEST_EFFORT = QoSProfile(depth=5, reliability=ReliabilityPolicy.BEST_EFFORT)
# For a look at a topic that must never hold up its publisher.
SAMPLED = QoSProfile(depth=100, reliability=ReliabilityPolicy.BEST_EFFORT)
# As tf2_ros has them.
TF = QoSProfile(depth=100)
TF_STATIC = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)


def sensor_qos(reliable: bool) -> QoSProfile:
    """The profile of a sensor input; a reliable one hears only reliable publishers."""
    return LOSSLESS if reliable else SENSOR
