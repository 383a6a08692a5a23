"""Who is found in each camera of the sample footage: alone, with a live host's hints, and by `process`."""

from collections import Counter, deque
from collections.abc import Iterable, Iterator
from typing import cast

import numpy as np

from benchmarks.report import Report
from steadypose import Fuser, Rig, Scene
from steadypose.live.hints import hints
from steadypose.offline.redetection import redetected
from steadypose.offline.take_files import TakeFiles
from steadypose.stages.framing import HINT_S
from steadypose.timing.intake import SKELETON, widened
from steadypose.timing.takes import Take
from steadypose_common.arrays import Floats
from steadypose_device.capture.sources import open_video
from steadypose_device.colours import ColourSampler
from steadypose_device.inference.onnx_runtime import OnnxRuntime
from steadypose_device.networks.blazepose import BlazePose
from steadypose_device.networks.choice import Choice
from steadypose_models.store import footage

LAG = 2
"""Frames that a hint takes to reach its device."""
NEAR_M = 0.12
"""A view shows a person if its limb joints are so near to theirs, in the median and after unmirroring."""

Steps = Iterator[tuple[Fuser, Scene]]


def sample_take(name: str, *, guidance: bool = True) -> Take:
    take = (files := TakeFiles(folder := footage(name), None)).detect(Rig.load(folder / "Calib.qca.txt"))
    return redetected(take, files.detection_jobs(take.rig)) if guidance else take


def offline(take: Take) -> Steps:
    fuser = Fuser(take.rig, SKELETON)
    return ((fuser, fuser.step(*instant)) for _, instant in take.instants())


def live() -> Steps:
    folder = footage("two-people")
    rig, sample = Rig.load(folder / "Calib.qca.txt"), ColourSampler(BlazePose.skeleton)
    fuser, due = Fuser(rig, SKELETON), 0.0
    devices = {name: cast(BlazePose, Choice().estimator(OnnxRuntime)) for name in rig}
    on_the_way = deque[dict[str, Floats]]([{}] * LAG)
    for pictures in zip(*(open_video(folder / f"{name}.mp4").pictures for name in rig), strict=True):
        time = pictures[0].time_ns / 1e9
        images = {name: it.image for name, it in zip(rig, pictures, strict=True)}
        for name, people in on_the_way.popleft().items():
            devices[name].expect(people * rig[name].size)
        views = {name: devices[name](image, time) for name, image in images.items()}
        colours = {name: sample(images[name], view) for name, view in views.items()}
        scene = fuser.step(
            time, {name: widened(it, BlazePose.skeleton) for name, it in views.items()}, colours
        )
        on_the_way.append(hints(fuser, scene, rig) if time >= due else {})
        due = time + HINT_S if time >= due else due
        yield fuser, scene


def found(steps: Iterable[tuple[Fuser, Scene]]) -> dict[str, float]:
    """By camera, the percentage of frames that show the man, who is the taller of the two."""
    counts, sizes, frames = Counter[tuple[int, str]](), dict[int, float](), 0
    for fuser, scene in steps:
        frames += 1
        for person in scene.people:
            limbs = person.joints[SKELETON.limb_joints]
            size = float(np.nansum(np.linalg.norm(limbs[:-2] - limbs[2:], axis=1)))
            sizes[person.id] = sizes.get(person.id, 0) + size
            for name, keypoints in fuser.matches()[person.id].items():
                camera = fuser.rig[name]
                gaps_px = np.linalg.norm(camera.project(limbs) - keypoints[SKELETON.limb_joints, :2], axis=1)
                gaps_m = gaps_px * np.linalg.norm(limbs - camera.centre, axis=1) / camera.matrix[0, 0]
                counts[person.id, name] += bool(np.nanmedian(gaps_m) < NEAR_M)
    man = max(sizes, key=sizes.__getitem__)
    return {name: 100 * counts[man, name] / frames for name in fuser.rig}


def run(report: Report) -> None:
    alone, hinted = found(offline(sample_take("two-people", guidance=False))), found(live())
    for name, share in found(offline(sample_take("two-people"))).items():
        overlapped = name == "cam03"
        report.figure(
            f"the man is found in {name} by process, % of frames", share, least=80 if overlapped else 95
        )
        report.figure("  live, with hints", hinted[name], least=75 if overlapped else 95)
        report.figure("  by that camera alone", alone[name])
