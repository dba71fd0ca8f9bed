"""Drives from npz arrays, KITTI folders, bags, CSV logs and the simulator, as Recordings."""

from formerreckoning_ros.recordings.recording import Chunk, Recording, Truth
from formerreckoning_ros.recordings.sources import find_recordings, open_recording

__all__ = ["Chunk", "Recording", "Truth", "find_recordings", "open_recording"]
