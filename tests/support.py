"""What several test modules share."""

import json
import os
import re
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import av
import grpc
import numpy as np
import pytest

from benchmarks.datasets import DATA, SHARED, shared_tool
from steadypose import Fuser
from steadypose.simulation import play
from steadypose_proto.channels import Credential, open_channel
from steadypose_proto.skeletons import COCO17
from steadypose_proto.v1 import steadypose_pb2 as pb
from steadypose_proto.v1.steadypose_pb2_grpc import HostStub

needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason=f"the shared recordings are not at {SHARED}")


def mishap(case, folder, *arguments, source="shelf", joints=17):
    """A take and its calibration, as a case of the shared `mishaps.py` writes them. None is the clean one."""
    mishaps = shared_tool("mishaps")
    take = mishaps.Take.read(DATA / source, joints)
    (getattr(mishaps, case)(take, *arguments) if case else take).write(folder)
    return folder / "openpose", "--calibration", folder / "calibration.toml", "--fps", 25


def pcp(folder, source="shelf"):
    scorer = shared_tool("score")
    truth, poses = (scorer.read_frames(it) for it in (DATA / source / "truth.jsonl", folder / "poses.jsonl"))
    return scorer.score(truth, poses, 0)["pcp"]


def command(program, *arguments):
    return [str(Path(sys.executable).with_name(program)), *map(str, arguments)]


def cli(*arguments, program="steadypose", **options):
    return subprocess.run(
        command(program, *arguments), capture_output=True, text=True, timeout=240, **options
    )


def assert_refused(result, *words):
    """Exit status 2 and one line, which holds all these words."""
    assert result.returncode == 2, result.stderr
    (message,) = result.stderr.splitlines()
    for word in words:
        assert str(word) in message


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def wait_for(condition, seconds=15):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.01)


@contextmanager
def playing(*arguments, **options):
    """Simulated devices, which stream until the block ends."""
    done = threading.Event()
    with ThreadPoolExecutor() as threads:
        threads.submit(play, *arguments, stop=done, **options)
        try:
            yield
        finally:
            done.set()


def is_running(pid):
    with suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    return False


@contextmanager
def stopped(pid):
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


def politely(arguments):
    """For work that would take the processor from another test's live host."""
    return ["nice", *arguments]


def write_video(path, images, rate=30, rotation=0, tags=(), pixel_aspect=None, **options):
    with av.open(path, "w", options=options) as container:
        container.metadata.update(tags)
        stream = container.add_stream("libx264", rate, options={"preset": "ultrafast", "crf": "16"})
        for index, image in enumerate(images):
            if not index:
                stream.codec_context.height, stream.codec_context.width = image.shape[:2]
                if pixel_aspect:
                    stream.codec_context.sample_aspect_ratio = pixel_aspect
                if rotation:
                    stream.set_display_rotation(rotation)
            container.mux(
                stream.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(image), format="bgr24"))
            )
        container.mux(stream.encode())
    return path


def write_openpose(folder, simulation, times, skeletons=None):
    for camera in simulation.rig:
        (folder / f"{camera}_json").mkdir(parents=True)
        own = replace(simulation, skeleton=(skeletons or {}).get(camera, COCO17))
        for number, view in enumerate(own.views(camera, times)):
            people = [{"pose_keypoints_2d": pose.ravel().tolist()} for pose in view.keypoints]
            path = folder / f"{camera}_json" / f"{camera}_{number:06}_keypoints.json"
            path.write_text(json.dumps({"people": people}))
    return folder


def joints_of(poses):
    """(frames, people, 17, 3) from the lines of a poses.jsonl, padded with NaN."""
    joints = np.full((len(poses), max(len(line["people"]) for line in poses), len(COCO17), 3), np.nan)
    for row, line in zip(joints, poses, strict=True):
        for place, person in zip(row, line["people"], strict=False):
            place[:] = [person["joints"].get(name, [np.nan] * 3) for name in COCO17.joints]
    return joints


def fuse(simulation, seconds, fps=30):
    """The scenes of a simulation, and its (frames, people, joints, 3) truth."""
    times = np.arange(0, seconds, 1 / fps)
    fuser = Fuser(simulation.rig, simulation.skeleton)
    return [fuser.step(*frame) for frame in simulation.frames(times)], simulation.truth(times)


class HostProcess:
    def __init__(self, calibration, out, listen, *options, credential=None, poses=True, **popen):
        arguments = (
            "host",
            "--out",
            out,
            "--listen",
            listen,
            *["--poses"] * poses,
            *options,
            *["--calibration", calibration] * bool(calibration),
        )
        self.process = subprocess.Popen(
            command("steadypose", *arguments), stdout=subprocess.PIPE, text=True, **popen
        )
        self.viewer = self.process.stdout.readline().split()[-1] if "--view" in options else None
        self.address, folder = re.search(
            r"on (\S+), writing to (.*)", self.process.stdout.readline()
        ).groups()
        self.folder = Path(folder)
        self.channel = open_channel(self.address, credential and Credential.load(credential))
        self.stub = HostStub(self.channel)

    def status(self):
        return self.stub.Status(pb.StatusRequest(), timeout=5)

    def subscribe(self):
        """A list that fills with scenes."""
        scenes = []

        def listen():
            with suppress(grpc.RpcError):
                for scene in self.stub.Subscribe(pb.SubscribeRequest()):
                    scenes.append(scene)

        threading.Thread(target=listen, daemon=True).start()
        wait_for(lambda: scenes)
        return scenes

    def stop(self):
        """Ends the host as a user would, and returns the poses that it wrote."""
        self.process.terminate()
        assert self.process.wait(10) == 0
        return lines(self.folder / "poses.jsonl")

    def kill(self):
        self.process.kill()
        self.process.wait()
        self.channel.close()

    def helpers(self):
        tasks = Path(f"/proc/{self.process.pid}/task").iterdir()
        return [int(child) for task in tasks for child in (task / "children").read_text().split()]

    def worker(self):
        """The process that runs its calibration jobs."""
        return next(
            pid for pid in self.helpers() if b"spawn_main" in Path(f"/proc/{pid}/cmdline").read_bytes()
        )
