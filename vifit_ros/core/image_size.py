"""Guess the image's size from the boxes in it, for a camera that does not give it."""

from collections import deque
from collections.abc import Sequence

from vifit_ros.core.inputs import Box

IMAGE_SIZES = ((640, 480), (1280, 720), (1920, 1080), (2560, 1440), (3840, 2160), (16384, 16384))
MEMORY = 600  # Frames with boxes: a minute or so.
# Of those frames, how many must need a size for it to be taken, and for it to be kept for good.
TAKEN, KEPT = 3, 30


class ImageSizeGuess:
    """The smallest common size that the boxes touch, but for a few strays.

    A box need only touch the image, because trackers follow people some way past its border.
    """

    def __init__(self) -> None:
        self.size = self._least = IMAGE_SIZES[0]
        self._needed: deque[tuple[int, int]] = deque(maxlen=MEMORY)

    def add(self, boxes: Sequence[Box]) -> None:
        """Take the boxes of a frame that has some."""
        left = max(x - width / 2 for x, _, _, width, _ in boxes)
        top = max(y - height / 2 for _, y, _, _, height in boxes)
        needed = next((s for s in IMAGE_SIZES if left < s[0] and top < s[1]), IMAGE_SIZES[-1])
        self._needed.append(needed)
        if max(needed, self.size) > self._least:
            ranked = sorted(self._needed, reverse=True)
            if len(ranked) >= KEPT:
                self._least = max(self._least, ranked[KEPT - 1])
            # In the first ten frames one box is all the evidence that there may be.
            self.size = max(self._least, ranked[min(TAKEN - 1, len(ranked) // 10)])
