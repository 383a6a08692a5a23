"""Printed ChArUco boards and chessboards, and a lens from pictures of one."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
import tomli

from steadypose.geometry.camera import Camera, rotation_matrix
from steadypose_common.arrays import Floats, Image
from steadypose_common.errors import InputError
from steadypose_common.text import parse_file

MARKER_SHARE = 0.75
FEWEST_CORNERS = 6
FEWEST_VIEWS = 5
MOST_VIEWS = 60
MOVED = 0.01
"""A board that has moved by less than this share of the picture's diagonal shows nothing new."""
LEAST_TILT_DEG = 10.0
"""A board that always faces one way cannot tell focal length from distance."""
MOST_ERROR = 0.002
"""The reprojection error may be at most this share of the picture's diagonal."""
FOCAL_SIGMA = 0.03
"""A focal length may be uncertain by at most this share."""
K3_SIGMA = 0.05
"""A k3 is kept only if it is this certain, since it rules the corners."""
BENT = 0.3
"""Perspective and a lens change the step from corner to corner by less than this share."""

_QUICK = cv2.CALIB_CB_ADAPTIVE_THRESH | cv2.CALIB_CB_NORMALIZE_IMAGE | cv2.CALIB_CB_FAST_CHECK
_THOROUGH = cv2.CALIB_CB_EXHAUSTIVE | cv2.CALIB_CB_NORMALIZE_IMAGE
_SPEC = re.compile(
    r"(charuco|chessboard):(\d{1,2})x(\d{1,2}):(\d{1,6}(?:[.,]\d+)?) ?(mm|cm|m)(?::([4-7]x[4-7]))?"
)


class Corners(NamedTuple):
    points: Floats
    """(n, 3) in metres, from the board's bottom left corner: x to the right, y up the page."""
    pixels: Floats
    """(n, 2)."""


@dataclass(frozen=True)
class Board:
    charuco: bool
    squares: tuple[int, int]
    """The board has so many across, and so many down."""
    square_m: float
    markers: str = "4x4"
    marker_share: float = MARKER_SHARE

    @classmethod
    def load(cls, path: Path) -> "Board":
        """The board from Caliscope's `charuco.toml`, or the `config.toml` that holds it."""

        def board(text: str) -> Board:
            try:
                table = {key.lower(): value for key, value in tomli.loads(text).items()}
                table = {key.lower(): value for key, value in table.get("charuco", table).items()}
                markers, share = (
                    table["dictionary"].split("_")[1],
                    float(table.get("aruco_scale", MARKER_SHARE)),
                )
                spec = "charuco:{columns}x{rows}:{square_size_override_cm}cm:".format_map(table) + markers
            except tomli.TOMLDecodeError as error:
                raise InputError(f"not valid TOML: {error}") from None
            except (ValueError, LookupError, TypeError, AttributeError):
                raise InputError(
                    "a board needs columns, rows, dictionary and square_size_override_cm"
                ) from None
            if not 0 < share < 1:
                raise InputError("aruco_scale must lie between 0 and 1")
            return replace(cls.parse(spec), marker_share=share)

        return parse_file(path, board, limit_mb=4)

    @classmethod
    def parse(cls, text: str) -> "Board":
        if text.lower().endswith(".toml"):
            return cls.load(Path(text))
        match = _SPEC.fullmatch(text.strip().lower())
        if (
            not match
            or min(int(match[2]), int(match[3])) < 3
            or not (side := float(match[4].replace(",", ".")))
        ):
            raise InputError(
                f"--board {text} is no board: give its kind, its squares across and down, and their side, "
                "as in charuco:7x5:40mm or chessboard:10x7:25mm"
            )
        board = cls(
            match[1] == "charuco",
            (int(match[2]), int(match[3])),
            side / {"mm": 1e3, "cm": 1e2, "m": 1}[match[5]],
            match[6] or "4x4",
        )
        if board.markers[0] != board.markers[2] or board.squares[0] * board.squares[1] > 2000:
            raise InputError(f"--board {text}: markers are 4x4, 5x5, 6x6 or 7x7, and at most 1000")
        return board

    def _pattern(self, *, legacy: bool = False) -> Any:
        markers = cv2.aruco.getPredefinedDictionary(getattr(cv2.aruco, f"DICT_{self.markers.upper()}_1000"))
        pattern = cv2.aruco.CharucoBoard(
            self.squares, self.square_m, self.marker_share * self.square_m, markers
        )
        pattern.setLegacyPattern(legacy)
        return pattern

    @cached_property
    def _detectors(self) -> list[Any]:
        """OpenCV before 4.6 drew boards with an even number of rows the other way round."""
        return [
            cv2.aruco.CharucoDetector(self._pattern(legacy=old))
            for old in (False, True)[: 2 - self.squares[1] % 2]
        ]

    @cached_property
    def corners(self) -> Floats:
        """(n, 3) all the inner corners, in the order of their numbers."""
        row, column = np.indices((self.squares[1] - 1, self.squares[0] - 1)).reshape(2, -1)
        return np.column_stack([column + 1, self.squares[1] - 1 - row, 0 * row]).astype(float) * self.square_m

    def drawn(self, square_px: int) -> Image:
        """The board's picture, with a white margin of half a square."""
        across, down = self.squares
        if self.charuco:
            image = self._pattern().generateImage((across * square_px, down * square_px))
        else:
            image = np.kron(np.indices((down, across)).sum(axis=0) % 2, np.full((square_px, square_px), 255))
        return np.pad(image.astype(np.uint8), square_px // 2, constant_values=255)

    def find(self, image: Image) -> Corners | None:
        grey, inner = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), (self.squares[0] - 1, self.squares[1] - 1)
        if self.charuco:
            # A board may be printed white on black.
            detections = (
                detector.detectBoard(it)[:2]
                for it in (grey, cv2.bitwise_not(grey))
                for detector in self._detectors
            )
            pixels, ids = next(((p, i) for p, i in detections if i is not None), (None, np.empty(0, int)))
        else:
            pixels = next((it for it in _chessboards(grey, inner) if _is_grid(it, inner)), None)
            ids = np.arange(0 if pixels is None else len(pixels))
        points = self.corners[ids.ravel()]
        if len(ids) < FEWEST_CORNERS or np.linalg.matrix_rank(points - points[0]) < 2:
            return None
        return Corners(points, np.array(pixels, float).reshape(-1, 2))


def _chessboards(grey: Any, inner: tuple[int, int]) -> Iterator[Any]:
    """The corners by each of OpenCV's detectors that finds any. The first is the more accurate."""
    found, pixels = cv2.findChessboardCornersSB(grey, inner, flags=_THOROUGH)
    if found:
        yield pixels
    found, pixels = cv2.findChessboardCorners(grey, inner, flags=_QUICK)
    if found:
        reach = max(round(np.linalg.norm(np.diff(pixels, axis=0), axis=-1).min() / 4), 2)
        yield cv2.cornerSubPix(grey, pixels, (reach, reach), (-1, -1), (cv2.TERM_CRITERIA_COUNT, 30, 0))


def _is_grid(pixels: Floats, inner: tuple[int, int]) -> bool:
    """A detector may take something beside the board for one of its rows."""
    grid = pixels.reshape(inner[1], inner[0], 2)
    return all(
        (np.linalg.norm(np.diff(steps, axis=0), axis=-1) < BENT * np.linalg.norm(steps[1:], axis=-1)).all()
        for steps in (np.diff(grid, axis=0), np.diff(grid.swapaxes(0, 1), axis=0))
    )


class Lens(NamedTuple):
    camera: Camera
    views: int
    error_px: float
    coverage: float
    """This is the share of the picture that the board visited."""


def solve_lens(name: str, board: Board, images: Iterable[Image], *, fisheye: bool = False) -> Lens:
    size, found = (0, 0), list[Corners]()
    for image in images:
        size = image.shape[1], image.shape[0]
        found += filter(None, [board.find(image)])
    return lens_from(name, size, found, fisheye=fisheye)


def lens_from(name: str, size: tuple[int, int], found: Iterable[Corners], *, fisheye: bool = False) -> Lens:
    views: list[Corners] = []
    for corners in found:
        if not (views and _same(corners, views[-1], MOVED * np.hypot(*size))):
            views.append(corners)
    if len(views) < FEWEST_VIEWS:
        raise InputError(
            f"the board was found in {len(views)} different poses, and {FEWEST_VIEWS} are needed: check that "
            "--board counts squares, not corners, and move it about"
        )
    views = views[:: (len(views) - 1) // MOST_VIEWS + 1]
    solve: Callable[..., Any] = _fisheye if fisheye else _pinhole
    try:
        error_px, matrix, distortions, turns, _ = solve(views, size)
    except cv2.error:
        raise InputError(
            "no lens fits these pictures: tilt the board, and bring it into the corners"
        ) from None
    normals = np.array([rotation_matrix(np.ravel(turn))[:, 2] for turn in turns])
    if np.degrees(np.arccos(np.abs(normals @ normals.T).min().clip(max=1))) < LEAST_TILT_DEG:
        raise InputError("the board always faces the same way, which leaves the focal length open: tilt it")
    if not error_px < MOST_ERROR * np.hypot(*size):
        raise InputError(
            f"the best lens is {error_px:.1f} px off: check that the board is flat, or try --fisheye"
        )
    hull = cv2.convexHull(np.concatenate([view.pixels for view in views]).astype(np.float32))
    camera = Camera(name, size, matrix, np.eye(3), np.zeros(3), distortions.ravel(), fisheye)
    return Lens(camera, len(views), error_px, cv2.contourArea(hull) / (size[0] * size[1]))


def _same(a: Corners, b: Corners, reach_px: float) -> bool:
    return a.pixels.shape == b.pixels.shape and bool(np.abs(a.pixels - b.pixels).max() < reach_px)


def _pinhole(views: list[Corners], size: tuple[int, int]) -> Any:
    points, pixels = ([values.astype(np.float32) for values in column] for column in zip(*views, strict=True))
    solve = partial(cv2.calibrateCameraExtended, points, pixels, size, None, None)
    fit = solve()
    if not fit[5].ravel()[8] < K3_SIGMA:
        fit = solve(flags=cv2.CALIB_FIX_K3)
    if not (share := fit[5].ravel()[0] / fit[1][0, 0]) < FOCAL_SIGMA:
        raise InputError(
            f"these views leave the focal length open by {share:.0%}: "
            "hold the board nearer, tilt it more, and bring it into the corners"
        )
    return fit[:5]


def _fisheye(views: list[Corners], size: tuple[int, int]) -> Any:
    points, pixels = ([values[None] for values in column] for column in zip(*views, strict=True))
    home = cv2.fisheye if hasattr(cv2.fisheye, "CALIB_FIX_SKEW") else cv2  # OpenCV 5 moved the flags
    flags = home.CALIB_RECOMPUTE_EXTRINSIC | home.CALIB_FIX_SKEW
    return cv2.fisheye.calibrate(points, pixels, size, np.eye(3), np.zeros(4), flags=flags)
