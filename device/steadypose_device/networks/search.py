"""Where and when a detector looks for newcomers. People who are known need none."""

import math

import cv2
import numpy as np

from steadypose_common.arrays import Floats, Image
from steadypose_device.networks.boxes import Box
from steadypose_device.networks.crops import Tile, search_tiles
from steadypose_device.networks.detectors import Detector
from steadypose_device.networks.landmarks import Landmarks

SWEEP_S = 0.45
"""The whole picture is searched once in this time, which bounds how long a newcomer goes unseen."""
THUMBNAIL_PX = 40
CHANGED = 14
"""A tile is searched again only once a cell of its thumbnail has changed by so many grey levels."""
AT_EDGE = 0.02
"""A box this near a tile's inner edge, as a share of the tile, is cut off."""


class Sweep:
    """Each sweep has two looks: at the whole picture, and in turn at a closer tile or at another way up."""

    def __init__(self, detector: Detector, turns: int = 0) -> None:
        """`turns` are the clockwise quarter turns that are likely to make people upright."""
        self._detector, self._turns = detector, turns
        self._look: int | None = None
        self._searched: dict[Tile, Floats] = {}
        self._people, self._glanced = 0, False

    @property
    def up(self) -> Floats:
        """(2,) in the picture, as far as it is known."""
        return Tile((0, 0), (1, 1), self._turns).up

    def __call__(self, image: Image, time_s: float, known: list[Landmarks]) -> list[Box]:
        """The boxes of the looks that are due."""
        last, look = self._look, math.floor(2 * time_s / SWEEP_S)
        if len(known) < self._people:
            self._searched.clear()
        arrived, self._people = len(known) > self._people and self._glanced, len(known)
        if look == last and not arrived:
            return []
        self._look = look
        if known:
            x, y = np.sum([pose.next_crop.up for pose in known], axis=0)
            self._turns = round(math.atan2(-x, -y) / (math.pi / 2))
        whole, *tiles = (
            it._replace(turns=self._turns) for it in search_tiles(image.shape[1], image.shape[0])
        )
        turned = [] if known else [whole._replace(turns=self._turns + it) for it in (1, -1, 2)]
        is_first = last is None or not 0 <= look - last <= 2  # there is no earlier picture to go by
        self._glanced = not (is_first or arrived)
        if is_first:
            self._searched.clear()
        if last is None or not self._glanced:  # people often come in together
            boxes = self._in_changed(image, [whole, *tiles], known)
            return boxes or self._in_changed(image, turned, known)
        others = tiles + turned
        due = [
            whole if it % 2 == 0 else others[it // 2 % len(others)]
            for it in range(last + 1, look + 1)
            if it % 2 == 0 or others
        ]
        return self._in_changed(image, due, known)

    def _in_changed(self, image: Image, tiles: list[Tile], known: list[Landmarks]) -> list[Box]:
        boxes = []
        for tile in tiles:
            now, before = _thumbnail(image, tile, known), self._searched.get(tile)
            if before is None or not (np.isnan(now) | (np.abs(now - before) < CHANGED)).all():
                self._searched[tile] = now
                boxes += self._boxes(image, tile)
        return boxes

    def _boxes(self, image: Image, tile: Tile) -> list[Box]:
        cut, size = tile.cut(image), np.array(image.shape[1::-1])
        found = np.sort(tile.to_picture(self._detector(cut).reshape(-1, 2, 2) / cut.shape[1::-1]), axis=1)
        low, high, margin = (
            np.array(tile.corner),
            np.add(tile.corner, tile.size),
            AT_EDGE * np.array(tile.size),
        )
        cut_off = ((found[:, 0] < low + margin) & (low > 0)) | ((found[:, 1] > high - margin) & (high < size))
        return [Box(corners, tile.up) for corners in found[~cut_off.any(axis=1)]]


def _thumbnail(image: Image, tile: Tile, known: list[Landmarks]) -> Floats:
    """NaN where someone is known to be, so that a place counts as changed once they are not."""
    (x, y), (width, height) = tile.corner, tile.size
    fine = cv2.resize(
        image[y : y + height, x : x + width], (4 * THUMBNAIL_PX,) * 2, interpolation=cv2.INTER_NEAREST
    )
    cells = np.asarray(cv2.resize(fine, (THUMBNAIL_PX,) * 2, interpolation=cv2.INTER_AREA), float)
    for pose in known:
        edges = (pose.corners - tile.corner) / tile.size * THUMBNAIL_PX + [[-1], [2]]
        (left, top), (right, bottom) = edges.clip(0, THUMBNAIL_PX).astype(int)
        cells[top:bottom, left:right] = np.nan
    return cells
