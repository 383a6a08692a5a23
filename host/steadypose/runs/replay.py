"""A host's recorded moments, as a method. What its jobs and its operator decided is taken as recorded."""

from collections.abc import Mapping

from steadypose.core.rig import Rig
from steadypose.core.scene import Health, Scene, state_after
from steadypose.fusion.tracker import RigState, Tracker, TrackerState
from steadypose.repair.jobs import Inline
from steadypose.runs.moment import Moment, Views
from steadypose.timing.intake import SKELETON


class Replay:
    """Gives the people who were recorded, unless it is `retracking` them, which the `motion` model needs."""

    def __init__(self, first: Moment, *, retracking: bool = False, motion: bool = False) -> None:
        self._bridge = None
        if motion:
            from steadypose.stages.motion.bridge import Bridge

            self._bridge = Bridge(SKELETON, Inline().submit)
        self._tracker = Tracker(first.before.rig, SKELETON) if retracking or motion else None
        self._states = {it: "suspect" if it in first.before.excluded else "sound" for it in first.before.rig}
        self._moment = first
        self._adopted: RigState | None = None

    @property
    def rig(self) -> Rig:
        return self._moment.after.rig

    @property
    def rig_state(self) -> RigState:
        return self._moment.after

    def cue(self, moment: Moment, memory: TrackerState | None = None) -> None:
        """The next step is this moment's. `memory` is the state of the host's tracker just before it."""
        self._moment = moment
        if self._tracker and memory:
            self._tracker.recall(memory)
        if self._tracker and moment.before is not self._adopted:
            self._tracker.adopt(moment.before)
            self._adopted = moment.before

    def step(self, time: float, views: Views, colours: Views, times: Mapping[str, float]) -> Scene:
        scene = self._moment.scene
        events = tuple(event for event in scene.events if event.kind not in ("connected", "lost"))
        self._states |= {it.camera: state_after(it, self._states[it.camera]) for it in events if it.camera}
        scene = scene._replace(events=events)
        if not self._tracker:
            return scene
        tracked = self._tracker.step(time, views, colours, times)
        scene = scene._replace(time=time, people=tracked.people, cameras=tracked.cameras)
        return self._bridge(scene, self._tracker.unseen()) if self._bridge else scene

    def health(self) -> dict[str, Health]:
        return {name: Health(self._states[name], camera.delay) for name, camera in self.rig.items()}
