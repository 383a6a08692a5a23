"""The test for a new board: the doctor's round, a minute of real work, and a killed capture process."""

import itertools
import json
import multiprocessing
import queue
import threading
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import numpy as np

from steadypose_common.errors import InputError
from steadypose_common.text import write_whole
from steadypose_device.board import temperature_c
from steadypose_device.capture import argus, process
from steadypose_device.capture.drivers import CameraSpec
from steadypose_device.capture.sources import Picture, Source
from steadypose_device.doctor import system
from steadypose_device.doctor.checks import SLOW, Doctor
from steadypose_device.doctor.findings import Finding
from steadypose_device.inference.backends import Backends
from steadypose_device.pipeline import PoseEstimator
from steadypose_device.settings import DeviceSettings

FORMAT_VERSION = 1
RECOVERY_S = 2 * (process.OPENING_S + process.RELEASE_S) + argus.RESTART_S
"""This allows for an opening that hangs, a restart of Argus, and another opening."""
GAP_S = 0.5
"""The host calls a camera lost after this long without a frame."""
THERMOMETER_S = 1.0
"""This is the time between readings, which take milliseconds."""
STOPPING_S = process.HUNG_S + process.RELEASE_S


class _Newest:
    """A camera's newest picture, as `read_ahead` gives it, but with a limit on the wait for one."""

    def __init__(self, source: Source) -> None:
        self._waiting, self._over = queue.Queue[Picture](), threading.Event()
        self.failure = ""
        self._thread = threading.Thread(target=self._capture, args=(source,), daemon=True)
        self._thread.start()

    def _capture(self, source: Source) -> None:
        try:
            with closing(source.pictures):
                while not self._over.is_set():
                    picture = next(source.pictures)
                    with suppress(queue.Empty):
                        self._waiting.get_nowait()
                    self._waiting.put(picture)
        except InputError as error:
            self.failure = str(error)

    def after(self, time_ns: int) -> Picture:
        try:
            while (picture := self._waiting.get(timeout=RECOVERY_S)).time_ns <= time_ns:
                pass
        except queue.Empty:
            raise InputError(self.failure or f"no picture has come for {RECOVERY_S:g} s") from None
        return picture

    def close(self) -> None:
        self._over.set()
        self._thread.join(STOPPING_S)


class Acceptance:
    """The report holds no picture, key or password."""

    def __init__(self, settings: DeviceSettings, seconds: float, report: Path) -> None:
        if not CameraSpec.fits(source := settings.needed("source")):
            raise InputError(f"--accept tests a camera, and {source} is none")
        self._settings, self._seconds, self._path = settings, seconds, report
        self._report: dict[str, Any] = {
            "format": FORMAT_VERSION,
            "accepted": False,
            "source": CameraSpec(source).label,
            "network": settings.choice.name,
            "findings": [],
        }
        if report.exists() and not _is_report(report):
            raise InputError(f"{report} exists, and is no earlier report: choose another --report")
        self._write()

    def findings(self) -> Iterator[Finding]:
        """Each is in the report at once, so that a board that crashes leaves one too."""
        for finding in itertools.chain(Doctor(self._settings).findings(), self._under_load()):
            entry = {
                "mark": finding.mark,
                "topic": finding.topic,
                "text": finding.text,
                "remedy": finding.remedy,
            }
            self._report["findings"].append(entry)
            self._write()
            yield finding
        self._report["accepted"] = all(entry["mark"] != "FAIL" for entry in self._report["findings"])
        self._write()
        yield Finding("report", str(self._path))

    def _write(self) -> None:
        write_whole(self._path, json.dumps(self._report | {"versions": system.versions()}, indent=1) + "\n")

    def _under_load(self) -> Iterator[Finding]:
        topic = "hold"
        try:
            with Backends(self._settings.backend, self._settings.threads) as backends:
                estimator, source = self._settings.choice.estimator(backends), self._settings.open()
                self._report |= {
                    "backend": backends.name,
                    "size": source.size,
                    "stated_fps": source.frame_rate,
                }
                self._report["engines"] = {
                    it.name: how._asdict() for it, how in backends.verifications.items()
                }
                with closing(_Newest(source)) as camera:
                    yield from self._hold(camera, estimator, source.frame_rate)
                    topic = "recovery"
                    yield self._recovery(camera)
        except (InputError, OSError) as error:
            yield Finding(
                topic, str(error), "mend any fault above; if there is none, report this with the file"
            )

    def _hold(self, camera: _Newest, estimator: PoseEstimator, stated_rate: float) -> Iterator[Finding]:
        rows, heats, reading_due = list[tuple[float, ...]](), list[float | None](), 0.0
        estimator(camera.after(0).image, 0.0)  # the first run also loads the GPU's kernels
        while len(rows) < 2 or rows[-1][1] - rows[0][1] < self._seconds:
            number, time_ns, image = camera.after(0)
            people = estimator(image, time_ns / 1e9)
            rows.append((number, time_ns / 1e9, now := time.perf_counter(), len(people)))
            if now >= reading_due:
                heats.append(temperature_c())
                reading_due = now + THERMOMETER_S
        numbers, captured, done, counts = np.array(rows).T
        span_s, gap_s = float(captured[-1] - captured[0]), float(np.diff(captured).max())
        camera_rate, rate = float(numbers[-1] - numbers[0]) / span_s, (len(rows) - 1) / span_s
        median_ms, worst_ms = 1000 * np.percentile(done - captured, [50, 99])
        known = [heat for heat in heats if heat is not None]
        self._report |= {
            "seconds": round(span_s, 1),
            "camera_fps": round(camera_rate, 2),
            "fps": round(rate, 2),
            "people": round(counts.mean(), 2),
            "longest_gap_s": round(gap_s, 3),
            "latency_ms": {"median": round(median_ms, 1), "p99": round(worst_ms, 1)},
            "temperature_c": {"first": known[0], "highest": max(known)} if known else None,
        }
        remedy = "the host would lose it: check the cable and the power supply" * (
            gap_s > max(GAP_S, process.HUNG_FRAMES / stated_rate)
        )
        yield Finding("hold", f"{span_s:.0f} s at {camera_rate:.1f} fps, longest gap {gap_s:.2f} s", remedy)
        remedy = "it skips pictures: lower the size or the fps" * (rate < SLOW * camera_rate)
        text = f"{rate:.1f} fps, {median_ms:.0f} ms from capture to keypoints, {worst_ms:.0f} ms at worst"
        yield Finding("speed", text, remedy, serious=False)
        if known:
            yield system.temperature(max(known))

    def _recovery(self, camera: _Newest) -> Finding:
        """SIGKILL leaves the camera unreleased, as a crash would."""
        if not (
            children := [it for it in multiprocessing.active_children() if it.name == process.PROCESS_NAME]
        ):
            raise InputError("the capture process had ended by itself")
        for child in children:
            child.kill()
        killed_ns = time.perf_counter_ns()
        camera.after(killed_ns)
        self._report["recovery_s"] = seconds = round((time.perf_counter_ns() - killed_ns) / 1e9, 2)
        return Finding(
            "recovery", f"pictures came again {seconds:.1f} s after the capture process was killed"
        )


def _is_report(path: Path) -> bool:
    with path.open("rb") as file:
        return b'"accepted"' in file.read(64)
