"""A drawn person, for checking an engine where there is no camera and nobody in view.

A network must find someone in it. On noise its outputs are all but constant, which would hide an error.
"""

import cv2
import numpy as np

from steadypose_common.arrays import Image

_SIDE = 512
"""Pixels of the square that the coordinates below are in."""
_WALL = (205, 210, 214)
_FLOOR = (120, 140, 160)
_SKIN = (135, 165, 215)
_DARK = (30, 35, 45)
_WHITE = (235, 235, 235)
_LIPS = (95, 95, 170)
_SHIRT = (50, 55, 175)
_TROUSERS = (115, 70, 40)
_STROKES = (  # colour, width, and the points of a line; later ones cover earlier ones
    (_TROUSERS, 34, ((238, 268), (226, 356), (220, 442))),
    (_TROUSERS, 34, ((274, 268), (290, 354), (300, 442))),
    (_DARK, 20, ((222, 460), (200, 468))),
    (_DARK, 20, ((300, 460), (322, 468))),
    (_SKIN, 19, ((192, 190), (182, 212), (168, 272))),
    (_SKIN, 19, ((320, 188), (334, 208), (362, 258))),
    (_SKIN, 22, ((256, 100), (256, 130))),
    (_SHIRT, 26, ((192, 188), (214, 140), (256, 138), (298, 140), (320, 186))),
    (_SHIRT, 44, ((236, 152), (240, 244), (272, 244), (276, 152))),
    (_DARK, 52, ((256, 70), (256, 76))),
    (_SKIN, 44, ((256, 80), (256, 94))),
    (_WHITE, 5, ((243, 81), (249, 81))),
    (_WHITE, 5, ((263, 81), (269, 81))),
    (_DARK, 4, ((246, 81), (246, 81))),
    (_DARK, 4, ((266, 81), (266, 81))),
    (_DARK, 2, ((240, 75), (251, 74))),
    (_DARK, 2, ((261, 74), (272, 75))),
    (_LIPS, 1, ((255, 84), (252, 93), (259, 93))),
    (_LIPS, 3, ((248, 101), (256, 103), (264, 101))),
)
_HORIZON = 400
_GRAIN = 4.0
"""Standard deviation in grey levels, like a camera's noise."""


def figure(size: tuple[int, int]) -> Image:
    """Upright and whole, in a picture of this width and height."""
    image = np.full((_SIDE, _SIDE, 3), _WALL, np.uint8)
    image[_HORIZON:] = _FLOOR
    for colour, width, points in _STROKES:
        cv2.polylines(image, [np.array(points, np.int32)], False, colour, width, cv2.LINE_AA)
    scaled = cv2.resize(image, size, interpolation=cv2.INTER_AREA)
    grain = np.random.default_rng(0).normal(0, _GRAIN, scaled.shape)
    return (scaled + grain).clip(0, 255).astype(np.uint8)
