"""The joints of a hand, in MediaPipe's places and order."""

FINGERS = ("thumb", "index", "middle", "ring", "pinky")
HAND_JOINTS = ("wrist", *(f"{finger}_{number}" for finger in FINGERS for number in range(1, 5)))
"""A finger's joints go from its knuckle to its tip."""
FINGER_JOINTS = tuple(f"{side}_{name}" for side in ("left", "right") for name in HAND_JOINTS[1:])
"""A person's `fingers` have these rows. Each hand's wrist is the body's."""

HAND_BONES = tuple((row - 1 if (row - 1) % 4 else 0, row) for row in range(1, len(HAND_JOINTS)))
"""Each is a pair of places in `HAND_JOINTS`."""
