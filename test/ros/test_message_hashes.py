"""Whether installed or generated, tf2_msgs and vision_msgs must be the ones that others speak."""

import pytest
from tf2_msgs.msg import TFMessage
from vision_msgs.msg import Detection2DArray

from reckoning_common.ros.probe import open_probe, wait_until

UPSTREAM_HASHES = {
    TFMessage: "e369d0f05a23ae52508854b66f6aa0437f3449d652e8cbf22d5abe85d020f087",
    Detection2DArray: "214274120007f4a683866481336b70310268cfa107aebe9d594a6acf75bda968",
}


@pytest.mark.parametrize("kind", UPSTREAM_HASHES)
def test_the_type_hash_on_the_wire_is_upstream_s(kind):
    topic = f"/hash_of_{kind.__name__}"
    with open_probe() as probe:
        probe.create_publisher(kind, topic, 1)
        (offer,) = wait_until(lambda: probe.get_publishers_info_by_topic(topic), topic)
    assert str(offer.topic_type_hash) == f"RIHS01_{UPSTREAM_HASHES[kind]}"
