"""The public face of fusion: a tracker, and a supervisor of its calibration."""

from collections.abc import Mapping, Sequence

from numpy.typing import ArrayLike

from steadypose.core.rig import Rig
from steadypose.core.scene import Health, Scene
from steadypose.formats.keypoint_layouts import layout_named
from steadypose.fusion.layouts import LayoutAdapter
from steadypose.fusion.tracker import RigState, Tracker, TrackerState
from steadypose.geometry.camera import Camera
from steadypose.repair.jobs import Inline, Solver
from steadypose.repair.supervisor import Supervisor
from steadypose_common.arrays import Floats
from steadypose_proto.background import BackgroundMotion
from steadypose_proto.skeletons import HALPE26, SKELETONS, Skeleton


class Fuser:
    """Turns each instant's 2D people into tracked 3D people, and keeps the calibration true.

    The same calls give the same scenes, whatever the cameras' names and order. The first `Fuser` on a
    machine compiles its kernels, which takes some seconds; later ones load them from disk.

    The `skeleton` is the name of a layout, or the names of its joints. Results have the views' joint order.

    Without `repair`, a camera that has moved is still named and left out, but its calibration stays. With
    `trust_calibration`, every camera is used as it is. With `motion`, each
    person's gait is learned, and fills in what no camera sees of them.
    """

    def __init__(
        self,
        rig: Rig,
        skeleton: str | Sequence[str] | Skeleton = "coco17",
        *,
        repair: bool = True,
        trust_calibration: bool = False,
        motion: bool = False,
        solver: Solver | None = None,
    ) -> None:
        layout = None if isinstance(skeleton, Skeleton) else layout_named(skeleton)
        self._adapter: LayoutAdapter | None = None
        if layout and layout.skeleton in SKELETONS.values() and layout.joints == len(layout.skeleton):
            skeleton = layout.skeleton
        elif layout:
            self._adapter, skeleton = LayoutAdapter(layout), HALPE26
        assert isinstance(skeleton, Skeleton)
        self._tracker = Tracker(rig, skeleton, monitored=not trust_calibration)
        self._supervisor = Supervisor(self._tracker, solver or Inline(), repair=repair)
        self._trusting = trust_calibration
        self.skeleton, self._bridge = self._adapter.skeleton if self._adapter else skeleton, None
        if motion:
            from steadypose.stages.motion.bridge import Bridge

            self._bridge = Bridge(skeleton, (solver or Inline()).submit)

    @property
    def rig(self) -> Rig:
        """The calibration in use, with its repairs."""
        return self._tracker.rig

    @property
    def rig_state(self) -> RigState:
        return self._tracker.rig_state

    @property
    def network_error(self) -> float:
        """How many times the usual the network's errors are. It is measured, and can be set beforehand."""
        return self._tracker.network_error

    @network_error.setter
    def network_error(self, size: float) -> None:
        self._tracker.network_error = max(size, 1.0)

    def memory(self) -> TrackerState:
        """All that is known of its people, for another `Fuser` to `recall`."""
        return self._tracker.memory()

    def recall(self, memory: TrackerState) -> None:
        """Go on with the people of another `Fuser` in the same world, whatever its cameras."""
        self._tracker.recall(memory._replace(order=self._tracker.names))

    def step(
        self,
        time: float,
        views: Mapping[str, ArrayLike],
        colours: Mapping[str, ArrayLike | None] | None = None,
        times: Mapping[str, float] | None = None,
    ) -> Scene:
        """Fuse one instant. `time` is in seconds and never goes back.

        By camera name: `views` are (people, joints, 3) with x and y in pixels and a score; `colours`
        are (people, 2, 3) or (people, 6) RGB of the upper and lower clothing; `times` are capture times,
        where they differ from `time`. An absent view is no evidence; an empty one saw nobody.
        """
        tracker, supervisor, adapter = self._tracker, self._supervisor, self._adapter
        scene = tracker.step(time, adapter.views(views) if adapter else views, colours, times)
        if self._bridge:
            scene = self._bridge(scene, tracker.unseen())
        if adapter:
            scene = adapter.scene(scene)
        if self._trusting:
            return scene
        if time >= supervisor.buffer.next_time and len(tracker.packed.keypoints):
            supervisor.buffer.add(tracker.packed)
        if (tracker.alarm or time >= supervisor.due) and (events := supervisor.review(scene.time)):
            return scene._replace(events=events)
        return scene

    def witness(self, time: float, backgrounds: Mapping[str, BackgroundMotion | None]) -> None:
        """Before a step: by camera, any news of its background, as a device's `Witness` gives it."""
        for name, motion in backgrounds.items():
            if motion and not self._trusting:
                self._supervisor.witness(name, motion, time)

    def audit(self) -> None:
        """Check the calibration after the next second of people, even if nothing raises an alarm."""
        self._supervisor.audit()

    def matches(self) -> dict[int, dict[str, Floats]]:
        """By person and camera, the (joints, 3) keypoints of the last step, with mirroring undone."""
        matches = self._tracker.matches()
        return self._adapter.matches(matches) if self._adapter else matches

    def matched(self) -> set[tuple[int, str]]:
        """Only the people and cameras of the `matches`, which is much quicker."""
        return self._tracker.matched()

    def recalibrate(self, camera: Camera, *, checked: bool = True) -> None:
        """Use this pose and delay for the rig's camera of its name, from the next step on.

        Unless it is `checked`, the camera is suspect until the people have borne it out.
        """
        self.rig.camera(camera.name)
        self._supervisor.override(camera, self._tracker.packed.time)
        if not (checked or self._trusting):
            self._supervisor.question(camera.name, self._tracker.packed.time)

    def state(self, camera: str) -> str:
        """`sound`, `suspect`, `undecided` or `blocked`."""
        return self._supervisor.state(camera)

    def health(self) -> dict[str, Health]:
        delays = dict(zip(self._tracker.names, self._tracker.monitors["delay"].tolist(), strict=False))
        return {
            name: Health(self.state(name), camera.delay + delays.get(name, 0.0))
            for name, camera in self.rig.items()
        }
