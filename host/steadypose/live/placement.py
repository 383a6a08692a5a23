"""Places live cameras from the people who walk past: a whole rig, or newcomers to one."""

import logging
from collections import defaultdict, deque
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from steadypose.calibrate.extrinsics import sampled, solve_extrinsics
from steadypose.calibrate.from_people import Yardstick, calibrated
from steadypose.calibrate.pairing import unknown_lens
from steadypose.core.rig import Rig
from steadypose.core.scene import Instant
from steadypose.fusion.tracker import RigState
from steadypose.geometry.camera import Camera
from steadypose.live.links import Link
from steadypose.runs.recorder import Sent
from steadypose.timing.alignment import Aligner
from steadypose.timing.intake import SKELETON, Intake
from steadypose_common.arrays import Floats
from steadypose_common.errors import InputError
from steadypose_proto.codec import Codec
from steadypose_proto.sway import in_picture
from steadypose_proto.v1 import steadypose_pb2 as pb

UNPLACED = "unplaced"
MOST_UNPLACED = 256
STEP_S = 0.09
"""This is the time between the instants that are kept. Nearer ones add nothing but time to a solve."""
FIRST_TRY_S = 8.0
"""The first solve waits for this long of people in view, which is about one walk across a room and back."""
RETRY_S = 3.0
"""After a solve that failed, at least so much more is gathered."""
RETRY_SHARE = 0.25
"""It is also at least this share of all so far."""
REMEMBERED_S = 60.0
"""This long of people in view is kept. What is older may be from before a camera was aimed."""
PATIENCE_S = 30.0
"""After so much walking, a camera that has shared no views is no longer waited for."""
LEAST_SHARED_S = 2.0
"""To be placed, a camera needs this long of people whom another camera sees too."""
VISIT_S = 0.2
"""A third of its picture has been visited after this long of such people."""
THIRDS = "left", "middle", "right"
LISTED = 4
WALKING_SHARE = 0.8
"""Walking is this share of the progress that is stated. The rest is the solve."""
GAP_S = 0.5
"""Instants farther apart had nobody between them."""

log = logging.getLogger(__name__)


class Placed(NamedTuple):
    cameras: list[Camera]
    report: list[str]
    scale_from: str = ""


class Placement:
    """It costs nothing while every camera is placed."""

    def __init__(
        self,
        submit: Callable[..., Future[Any]],
        rig_state: Callable[[], RigState] | None = None,
        yardstick: Yardstick | None = None,
        *,
        wary: bool = False,
    ) -> None:
        """`rig_state` gives the cameras that are placed. If `wary`, none is added while one is absent."""
        self._submit, self._rig_state, self._yardstick, self._wary = submit, rig_state, yardstick, wary
        self._placed: Mapping[str, Camera] = rig_state().rig if rig_state else {}
        self.begin(live=True)

    def describe(self, status: pb.HostStatus, slowness: str = "") -> None:
        """Add what is still needed, and each unplaced camera's part in that. `slowness` explains a
        failure.
        """
        for camera in status.cameras:
            if camera.name not in self._placed:
                camera.calibration, camera.shared_s = UNPLACED, self._shared_s[camera.name].sum()
                camera.unvisited.extend(self._unvisited(camera.name))
        if self._lenses or not self._placed:
            aim = f"To place {', '.join(sorted(self._lenses))}" if self._placed else "To calibrate itself"
            status.calibration_needs = f"{aim}, the host needs {self._need()}."
            if slowness and self._failure:
                status.calibration_needs = f"{aim}, the host needs more frames. {slowness}"
            least_s = min((self._shared_s[name].sum() for name in self._lenses), default=0.0)
            walked = min(self._seen_s / FIRST_TRY_S, least_s / LEAST_SHARED_S, 1.0)
            status.calibration_progress = WALKING_SHARE * walked + (1 - WALKING_SHARE) / 2 * bool(self._job)

    def _need(self) -> str:
        if not self._placed and len(self._lenses) < 2:
            return f"at least two cameras, and has {len(self._lenses)}"
        if suspects := self._suspects():
            return f"{', '.join(suspects)} to be repaired or stopped first"
        if self._job and not self._failure:
            return "a few seconds to solve: keep walking"
        if self._seen_s > LEAST_SHARED_S and (lacking := sorted(self._lenses.keys() - self._ready())):
            return (
                f"someone whom {', '.join(lacking)} and another camera see at once: walk where views overlap"
            )
        more_s = max(self._due_s - self._seen_s, 1)
        need = f"more: {self._failure}" if self._failure else f"{more_s:.0f} s more of someone walking"
        places = [
            f"the {' and '.join(thirds)} of {name}'s picture"
            for name in sorted(self._lenses)
            if self._seen_s and (thirds := self._unvisited(name))
        ]
        return f"{need}. Nobody has been in {', or in '.join(places[:LISTED])}" if places else need

    def _suspects(self) -> list[str]:
        """A larger rig begins by trusting every camera, so it waits while one streams that is left out."""
        return sorted(self._rig_state().excluded & self._intakes.keys()) if self._rig_state else []

    def _unvisited(self, camera: str) -> list[str]:
        return list(compress(THIRDS, self._shared_s[camera] < VISIT_S))

    def _ready(self) -> set[str]:
        return {name for name in self._lenses if self._shared_s[name].sum() >= LEAST_SHARED_S}

    def begin(self, live: bool) -> None:
        """Another stretch of the timeline starts, with no device yet."""
        self._aligner = Aligner(SKELETON, live=live)
        self._lenses: dict[str, Camera] = {}
        self.sizes: dict[str, tuple[int, int]] = {}
        self.found: dict[str, Floats] = {}
        """By camera that is not placed, the people in its latest picture."""
        self._intakes: dict[str, Intake] = {}
        self._start_afresh()

    def _start_afresh(self) -> None:
        self._instants: deque[Instant] = deque(maxlen=round(REMEMBERED_S / STEP_S))
        self._shared_s = defaultdict[str, Floats](lambda: np.zeros(len(THIRDS)))
        """This is how long each camera saw someone in each third of its picture, while another camera did."""
        self._job: Future[Placed] | None = None
        self._seen_s, self._due_s, self._failure = 0.0, FIRST_TRY_S, ""

    def admits(self, links: Mapping[str, Link]) -> bool:
        """Whether an unknown name is a new camera's, and not that of an absent one, mistyped."""
        return not self._wary or all(name in links and links[name].connected for name in self._placed)

    def name(self, hello: pb.Hello) -> str:
        """The name of a camera that is not placed. Raises `InputError` if its device does not fit."""
        Codec(hello)
        if self._lenses and (known := Rig(self._lenses.values()).find(hello.camera)):
            return known.name
        if len(self._lenses) >= MOST_UNPLACED:
            raise InputError(f"the host takes at most {MOST_UNPLACED} cameras without a calibration")
        return hello.camera

    def open(self, link: Link) -> None:
        name, size = link.camera, (link.hello.width, link.hello.height)
        if name not in self._placed:
            if self.sizes.setdefault(name, size) != size:
                self.sizes[name] = size
                self._start_afresh()
            self._lenses[name] = unknown_lens(name, size)
        intake = self._intakes[name] = Intake(link.hello, Rig([self._placed.get(name) or self._lenses[name]]))
        self._aligner.open(name, intake.period)

    def close(self, link: Link) -> None:
        """A live camera that has gone is not waited for. The end of a recording leaves its people."""
        self._aligner.close(link.camera)
        self.found.pop(link.camera, None)
        if self._aligner.live:
            self._lenses.pop(link.camera, None)
            self._intakes.pop(link.camera, None)

    def take(self, link: Link, sent: Sent, now: float) -> None:
        """Raises `InputError` if the frame cannot be read."""
        if not (self._lenses and link.camera in self._intakes):
            return
        view = self._intakes[link.camera].view(sent.frame)
        if link.camera in self._lenses:
            self.found[link.camera] = in_picture(view.keypoints, view.sway, self.sizes[link.camera])
        self._aligner.push(link.camera, sent.frame.number, sent.time, view, now)
        for instant in self._aligner.pop(now):
            seeing = {name for name, people in instant.views.items() if len(people)}
            gap_s = instant.time - self._instants[-1].time if self._instants else GAP_S
            if gap_s >= STEP_S and len(seeing) > 1 and not seeing.isdisjoint(self._lenses):
                self._instants.append(instant)
                self._seen_s += (step_s := min(gap_s, GAP_S))
                for name in seeing & self._lenses.keys():
                    thirds = _thirds(instant.views[name], self._lenses[name])
                    self._shared_s[name][thirds] += step_s / len(thirds)

    def poll(self) -> Placed | None:
        """Call it often: it starts a solve when there is enough to try, and gives one that succeeded."""
        if self._job and self._job.done() and not self._suspects():
            job, self._job = self._job, None
            try:
                return job.result()
            except InputError as refusal:
                self._failure = str(refusal)
            except Exception:  # the host goes on, and tries again
                log.exception("a calibration job failed")
                self._failure = "the last try failed, so keep walking"
        ready = self._ready()
        is_enough = len(ready) == len(self._lenses) or self._seen_s > PATIENCE_S
        if not self._job and self._seen_s >= self._due_s and is_enough and len(ready) > (not self._placed):
            self._due_s = self._seen_s + max(RETRY_S, RETRY_SHARE * min(self._seen_s, 4 * REMEMBERED_S))
            self._job = self._start(ready)
        return None

    def _start(self, unknown: set[str]) -> Future[Placed]:
        fixed = []
        if self._rig_state:
            rig, excluded, _ = self._rig_state()
            fixed = [rig[name] for name in self._intakes if name in rig and name not in excluded]
            if len(fixed) < 2:
                refused = Future[Placed]()
                refused.set_exception(InputError("at least two sound cameras must be streaming"))
                return refused
        lenses = Rig([*fixed, *(self._lenses[name] for name in sorted(unknown))])
        instants = [_only(instant, lenses) for instant in sampled(self._instants)]
        return self._submit(_solve, lenses, instants, unknown, self._yardstick)


def _thirds(people: Floats, camera: Camera) -> list[int]:
    middles = (people[..., 0] * people[..., 2]).sum(axis=1) / (people[..., 2].sum(axis=1) + 1e-9)
    return np.unique((len(THIRDS) * middles / camera.size[0]).astype(int).clip(0, len(THIRDS) - 1)).tolist()


def _only(instant: Instant, rig: Rig) -> Instant:
    views, colours, times = ({name: it[name] for name in rig if name in it} for it in instant[1:])
    return Instant(instant.time, views, colours, times)  # type: ignore[arg-type]


def _solve(lenses: Rig, instants: list[Instant], unknown: set[str], yardstick: Yardstick | None) -> Placed:
    if fixed := [name for name in lenses if name not in unknown]:
        rig = solve_extrinsics(lenses, SKELETON, instants, unknown, fixed).rig
        return Placed([rig[name] for name in sorted(unknown)], [])
    if yardstick:
        yardstick.check(lenses)
    found = calibrated(lenses, instants, unknown, yardstick)
    if not (found.floor and found.floor.is_fixed):  # Zones need a floor, and a host can wait for one.
        raise InputError(
            "the floor is not fixed yet: walk farther, in several directions, with your feet in view"
        )
    return Placed(list(found.rig.values()), found.report(), found.rig.scale_from)
