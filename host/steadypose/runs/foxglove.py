"""People and cameras in Foxglove's own schemas, so that its 3D panel shows a recording as it is."""

import numpy as np
from foxglove_schemas_protobuf.SceneEntity_pb2 import SceneEntity
from foxglove_schemas_protobuf.SceneUpdate_pb2 import SceneUpdate

from steadypose.core.figures import FRAME, stick_figure, tint
from steadypose.core.rig import Rig
from steadypose.core.scene import Scene
from steadypose.runs.recording import nanoseconds
from steadypose_common.arrays import Floats

PEOPLE = "/3d/people"
CAMERAS = "/3d/cameras"
GRID_M = 1 / 256
"""Points are rounded to this. With a power of two, most of each number's bytes are zero."""
LIFETIME_NS = 500_000_000
FRUSTUM_M = 0.3
_FRUSTUM = [0, 1, 0, 2, 0, 3, 0, 4, 1, 2, 2, 3, 3, 4, 4, 1]


def people_update(scene: Scene) -> SceneUpdate:
    update = SceneUpdate()
    update.deletions.add(type="ALL").timestamp.FromNanoseconds(nanoseconds(scene.time))
    for person in scene.people:
        entity = _add_lines(update, str(person.id), *stick_figure(person.joints), tint(person.id), scene.time)
        entity.lifetime.FromNanoseconds(LIFETIME_NS)
    return update


def cameras_update(rig: Rig, excluded: frozenset[str], time: float) -> SceneUpdate:
    """A camera that is left out is red."""
    update = SceneUpdate()
    for name, camera in rig.items():
        x, y = np.divide(camera.size, 2 * camera.matrix.diagonal()[:2])
        corners = FRUSTUM_M * np.array([[0, 0, 0], [-x, -y, 1], [x, -y, 1], [x, y, 1], [-x, y, 1]])
        colour = (1.0, 0.2, 0.2) if name in excluded else (0.7, 0.7, 0.7)
        points = corners @ camera.rotation + camera.centre
        entity = _add_lines(update, name, points, _FRUSTUM, colour, time)
        pose = {"position": dict(zip("xyz", camera.centre.tolist(), strict=True)), "orientation": {"w": 1}}
        white = dict.fromkeys("rgba", 1)
        entity.texts.add(
            text=name, pose=pose, billboard=True, scale_invariant=True, font_size=14, color=white
        )
    return update


def _add_lines(
    update: SceneUpdate, id: str, points: Floats, ends: list[int], colour: tuple[float, ...], time: float
) -> SceneEntity:
    entity = update.entities.add(id=id, frame_id=FRAME)
    entity.timestamp.FromNanoseconds(nanoseconds(time))
    lines = entity.lines.add(
        type="LINE_LIST",
        pose={"orientation": {"w": 1}},
        thickness=1 / 32,
        indices=ends,
        color=dict(zip("rgba", (*colour, 1), strict=True)),
    )
    for x, y, z in ((points / GRID_M).round() * GRID_M).tolist():
        lines.points.add(x=x, y=y, z=z)
    return entity
