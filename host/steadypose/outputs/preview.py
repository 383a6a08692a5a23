"""The pictures of a run's video: each camera's picture with the 3D people drawn over it, beside a 3D view."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping

import cv2
import numpy as np

from steadypose.core.rig import Rig
from steadypose.core.scene import Event, Person, RigStatus, Scene
from steadypose.geometry.camera import Camera
from steadypose.geometry.hand import hands_of
from steadypose.outputs import colours
from steadypose_common.arrays import Floats, Image
from steadypose_proto.hands import HAND_BONES
from steadypose_proto.skeletons import FACE, FEET, FLANKS, GIRDLES, HALPE26, LIMBS, Skeleton
from steadypose_proto.sway import Sway, in_picture

Colour = tuple[int, int, int]

HEIGHT = 720
FRAME_RATE = 30
BACKGROUND = (34, 28, 26)
GRID = (72, 62, 58)
INK = (235, 235, 235)
RED = colours.STATES["suspect"][::-1]
GREEN = colours.STATES["sound"][::-1]
GOOD_NEWS_S = 0.4
ALLOWED_FOR = ("delayed", "retimed")
"""These events are no fault of a camera, so they are not shown."""
FLOOR_MARGIN_M = 1.0
"""The floor's grid reaches this far beyond where people have been."""
NEAR_FLOOR_M = 0.3
"""Where the lowest joints are farther from z = 0, the grid is drawn under them instead."""
CROWD_REACH = 3.5
"""The 3D view holds everyone within so many times the usual distance from the people's middle."""
_SUBPIXEL_BITS = 4


def preview(
    skeleton: Skeleton, scenes: list[Scene], rigs: list[Rig], pictures: Iterable[Mapping[str, Image]]
) -> Iterator[Image]:
    """`rigs` and `pictures` give the calibration and the cameras' BGR images for each scene."""
    painter = PreviewPainter(skeleton, scenes)
    for index, (scene, rig, images) in enumerate(zip(scenes, rigs, pictures, strict=False)):
        yield painter.draw(scene, rig, images, index / len(scenes))


class PreviewPainter:
    """Draws a run's scenes, in order. Its 3D view takes in the people of `overview`."""

    def __init__(self, skeleton: Skeleton, overview: list[Scene]) -> None:
        self._bones = skeleton.pairs(LIMBS + GIRDLES + FLANKS + FEET + FACE)
        self._stage = _OrbitingView(overview)
        self._news: dict[str, Event] = {}

    def draw(
        self,
        scene: Scene,
        rig: Rig,
        images: Mapping[str, Image],
        progress: float,
        sways: Mapping[str, Sway | None] | None = None,
    ) -> Image:
        for event in scene.events:
            last = self._news.get(event.camera)
            if event.kind == "connected" and last and last.kind == "lost":
                self._news[event.camera] = event._replace(kind="returned")
            elif event.kind in colours.EVENTS and event.kind not in ALLOWED_FOR:
                self._news[event.camera] = event
        rows, tiles = math.isqrt(len(images)), []
        for name, image in images.items():
            tiles.append(
                _camera_tile(rig[name], image, HEIGHT // rows, scene, self._bones, (sways or {}).get(name))
            )
            if name in self._news:
                _flag(tiles[-1], self._news[name], scene.time)
        across = math.ceil(len(tiles) / rows)
        columns = [tiles[column::across] for column in range(across)]
        return np.hstack([*map(_stacked, columns), self._stage.draw(scene, rig, self._bones, progress)])


def _stacked(tiles: list[Image]) -> Image:
    """Cameras' pictures may differ in shape."""
    column = np.zeros((HEIGHT, max(tile.shape[1] for tile in tiles), 3), np.uint8)
    for row, tile in enumerate(tiles):
        column[row * len(tile) : (row + 1) * len(tile), : tile.shape[1]] = tile
    return column


def _camera_tile(
    camera: Camera, image: Image, height: int, scene: Scene, bones: list[list[int]], sway: Sway | None
) -> Image:
    scale = height / camera.size[1]
    size = (2 * round(camera.size[0] * scale / 2), height)
    halfway = cv2.resize(image, (2 * size[0], 2 * size[1]))  # area averaging is quick only by whole factors
    tile = np.asarray(cv2.resize(halfway, size, interpolation=cv2.INTER_AREA), np.uint8)
    for person in scene.people:
        _draw_body(
            tile, person, lambda it: in_picture(camera.project(it), sway, camera.size) * scale, bones, 2
        )
    _label(tile, camera.name, (12, 26), INK)
    return tile


def _flag(tile: Image, event: Event, time: float) -> None:
    """A red frame while a camera is in doubt, and a green one for a while after."""
    in_doubt = event.kind in ("suspect", "undecided", "blocked", "lost")
    colour, (height, width) = RED if in_doubt else GREEN, tile.shape[:2]
    if in_doubt or time - event.time < GOOD_NEWS_S:
        cv2.rectangle(tile, (3, 3), (width - 4, height - 4), colour, 6)
    size = f" by {event.details['turn_deg']:.1f} deg" if event.kind == "repaired" else ""
    _label(tile, event.kind + size, (12, height - 16), colour)


class _OrbitingView:
    """A virtual camera that swings slowly around where the people are."""

    def __init__(self, scenes: list[Scene]) -> None:
        joints = np.concatenate([person.joints for scene in scenes for person in scene.people] or [np.eye(3)])
        low, high = np.nanpercentile(joints, [0.5, 99.5], axis=0)
        # The view takes in the crowd, and is not drawn away by a bystander far off.
        apart = np.linalg.norm((joints - np.nanmedian(joints, axis=0))[:, :2], axis=1)
        crowd = joints[apart <= CROWD_REACH * np.nanmedian(apart)]
        self._target = np.percentile(crowd, [0.5, 99.5], axis=0).mean(axis=0)
        reach = float(np.percentile(np.linalg.norm((crowd - self._target)[:, :2], axis=1), 99))
        self._floor_m = float(low[2]) * (abs(low[2]) > NEAR_FLOOR_M)
        self._distance, self._rise = 2.6 + 2.2 * reach, float(np.interp(reach, [1, 5], [0.25, 0.5]))
        matrix = np.array([[1.4 * HEIGHT, 0, HEIGHT / 2], [0, 1.4 * HEIGHT, HEIGHT / 2], [0, 0, 1]])
        self._camera = Camera("3D", (HEIGHT, HEIGHT), matrix, np.eye(3), np.zeros(3))
        self._blank = np.full((HEIGHT, HEIGHT, 3), BACKGROUND, np.uint8)
        first, last = np.floor(low[:2] - FLOOR_MARGIN_M), np.ceil(high[:2] + FLOOR_MARGIN_M)
        step = max(2 ** math.ceil(math.log2((last - first).max() / 24)), 0.5)
        grid = np.dstack(np.meshgrid(*map(np.arange, first, last + step, [step] * 2), [self._floor_m]))
        # Each cell's edge is a line of its own, so that only what is behind the camera is left out.
        edges = np.stack([grid[1:], grid[:-1]], axis=2), np.stack([grid[:, 1:], grid[:, :-1]], axis=2)
        self._floor = np.concatenate([it.reshape(-1, 2, 3) for it in edges])

    def draw(self, scene: Scene, rig: Rig, bones: list[list[int]], progress: float) -> Image:
        first = next(iter(rig.values())).centre - self._target
        angle = math.atan2(first[1], first[0]) + 0.5 + progress
        place = self._target + self._distance * np.array([math.cos(angle), math.sin(angle), self._rise])
        camera = self._camera.looking_at(self._target, place)
        image = self._blank.copy()
        _draw_lines(image, camera.project(self._floor), GRID, 1)
        for person in sorted(
            scene.people, key=lambda person: -math.dist(np.nanmean(person.joints, axis=0), place)
        ):
            _draw_lines(
                image,
                camera.project(person.joints * [1, 1, 0] + [0, 0, self._floor_m])[bones],
                (20, 16, 15),
                5,
            )
            pixels = camera.project(person.joints)
            size = float(np.nan_to_num(np.fmax.reduce(pixels[:, 1]) - np.fmin.reduce(pixels[:, 1])))
            _draw_body(image, person, camera.project, bones, min(max(round(size / 60), 2), 5))
            if size:
                x, y = pixels[np.nanargmin(pixels[:, 1])].clip(-HEIGHT, 2 * HEIGHT)
                corner = round(x) - 5 * len(str(person.id)), round(y - 0.1 * size) - 6
                cv2.putText(
                    image,
                    str(person.id),
                    corner,
                    cv2.FONT_HERSHEY_SIMPLEX,
                    0.5,
                    _colour(person.id),
                    1,
                    cv2.LINE_AA,
                )
        status = f"   {scene.status.value}" * (scene.status is not RigStatus.SOUND)
        _label(image, f"{scene.time:.2f} s{status}", (14, 24), INK)
        return image


def _colour(person: int) -> Colour:
    return colours.of_person(person)[::-1]


def _draw_body(
    image: Image, person: Person, project: Callable[[Floats], Floats], bones: list[list[int]], width: int
) -> None:
    pixels, colour = project(person.joints), _colour(person.id)
    _draw_lines(image, pixels[bones], colour, width)
    limbs = pixels[HALPE26.limb_joints]
    _draw_lines(image, np.stack([limbs, limbs], axis=1), INK, width + 1)
    if person.fingers is not None:
        fingers = project(hands_of(person.joints, person.fingers))[:, HAND_BONES]
        _draw_lines(image, fingers.reshape(-1, 2, 2), colour, max(width // 2, 1))


def _draw_lines(image: Image, lines: Floats, colour: Colour, width: int) -> None:
    """(lines, 2 ends, 2) in pixels. Those with an unknown or far-off end are left out."""
    drawable = (np.abs(lines) < 20 * HEIGHT).all(axis=(1, 2))
    points = np.rint(lines[drawable] * (1 << _SUBPIXEL_BITS)).astype(np.int32)
    cv2.polylines(image, list(points), False, colour, width, cv2.LINE_AA, _SUBPIXEL_BITS)


def _label(image: Image, text: str, corner: tuple[int, int], colour: Colour) -> None:
    (width, height), descent = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, 0.55, 1)
    x, y = corner
    cv2.rectangle(image, (x - 4, y - height - 3), (x + width + 4, y + descent), BACKGROUND, cv2.FILLED)
    cv2.putText(image, text, corner, cv2.FONT_HERSHEY_SIMPLEX, 0.55, colour, 1, cv2.LINE_AA)
