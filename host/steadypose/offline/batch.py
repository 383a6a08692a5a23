"""Many takes, spread over this machine's cores or a Dask cluster. A second start does only what is left."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from steadypose.calibrate.world import World
from steadypose.offline.options import FusionOptions, InputOptions
from steadypose.offline.pools import Pool, Task
from steadypose.offline.preflight import changes_in, shared
from steadypose.offline.preparation import Preparation, first_rig, prepare
from steadypose.offline.process import process
from steadypose.offline.take_files import TakeFiles, is_recording
from steadypose.offline.tracking import is_hosts_own
from steadypose.runs.folder import SUMMARY, check_replaceable, read_summary, staged
from steadypose_common.cache import cached, is_cached
from steadypose_common.errors import InputError
from steadypose_common.progress import progress_bars

if TYPE_CHECKING:
    from steadypose.offline.videos import DetectionJob

Outcome = dict[str, Any] | Exception | None
"""An outcome is a take's summary, or why it failed, or None if it had been done before."""


@dataclass(eq=False)
class Job:
    files: TakeFiles
    out: Path
    fusion: FusionOptions
    overwrite: bool = False
    detections: list["DetectionJob"] = field(default_factory=list)

    @property
    def inputs(self) -> list[Path | None]:
        return [self.files.path, self.files.calibration]

    @property
    def is_done(self) -> bool:
        return not self.overwrite and self._stored().get("recipe") == self.files.recipe(self.fusion)

    def may_replace(self) -> bool:
        """Results of this same take are made again when its files or options change. Any others stay."""
        if self.overwrite or not (stored := self._stored()):
            return self.overwrite
        source = stored["input"].get("path") if isinstance(stored.get("input"), dict) else None
        if "recipe" not in stored or not isinstance(source, str):
            raise InputError(f"{self.out} does not say how it was made: add --overwrite, or move it away")
        if Path(source).resolve() != self.files.path.resolve():
            raise InputError(
                f"{self.out} holds the results of {source}: choose another --out, or add --overwrite"
            )
        return True

    def task(self, work: Callable[..., Any], *arguments: object) -> Task:
        """Workers need not share a cache, so they get the take's detections."""
        return Task(work, lambda: (self, {it.entry: _detect(it) for it in self.detections}, *arguments))

    def _stored(self) -> dict[str, Any]:
        return read_summary(self.out) if (self.out / SUMMARY).exists() else {}


def jobs_for(
    takes: list[Path],
    calibration: Path | None,
    out: Path,
    options: InputOptions,
    fusion: FusionOptions,
    *,
    overwrite: bool = False,
) -> list[Job]:
    """Each of several takes gets a folder in `out`, named by as much of its path as sets it apart."""
    paths = [take.absolute() for take in takes]
    for depth in range(1, max(len(path.parts) for path in paths)):
        if len(set(names := [Path(*path.parts[1:][-depth:]) for path in paths])) == len(paths):
            break
    else:
        raise InputError("a take is given twice")
    if any(".." in name.parts for name in names):
        raise InputError("write the takes' paths without ..")
    outs = [out / (it.with_suffix("") if is_recording(it) else it) for it in names] if takes[1:] else [out]
    anchored = {
        name: path.absolute() for name in ("models", "head_model") if (path := getattr(options, name))
    }
    calibration, options = calibration and calibration.absolute(), replace(options, **anchored)
    return [
        Job(TakeFiles(path, calibration, options), own.absolute(), fusion, overwrite)
        for path, own in zip(paths, outs, strict=True)
    ]


def run_all(jobs: list[Job], pool: Pool) -> Iterator[tuple[Job, Outcome]]:
    """Each video is a task, then each take's preparation, and last the rest. A failure stops no other."""
    left, done = list[Job](), list[Job]()
    for job in jobs:
        try:
            if job.is_done:
                done.append(job)
                yield job, None
                continue
            check_replaceable(job.out, overwrite=job.may_replace(), keep=job.inputs)
            left.append(job)
        except (InputError, OSError) as error:
            yield job, error

    def failed(job: Job, result: object) -> Iterator[tuple[Job, Outcome]]:
        if isinstance(result, Exception) and job in left:
            left.remove(job)
            yield job, result

    for job, failure in detect_all(list(left), pool):
        yield from failed(job, failure)
    found, tried = dict[Job, Any](), list(left)
    for index, result in pool.results([job.task(_prepare) for job in tried]):
        found[tried[index]] = result
        yield from failed(tried[index], result)
    found |= _agreed({job: found[job] for job in left if found[job] and job.files.calibration}, done)
    for index, outcome in pool.results([job.task(_finish, found[job]) for job in left]):
        yield left[index], outcome


def detect_all(jobs: list[Job], pool: Pool) -> Iterator[tuple[Job, Exception]]:
    """Bring the detections of the jobs' videos into this machine's cache. It gives each job that fails."""
    failed = set()
    for job in jobs:
        try:
            job.detections = _detections_of(job.files)
        except (InputError, OSError) as error:
            yield job, error
    videos = [(job, it) for job in jobs for it in job.detections if not is_cached(it.entry)]
    with progress_bars() as progress:
        results = pool.results([Task(_detect, partial(tuple, [it])) for _, it in videos])
        for index, result in progress.track(results, len(videos), description="Videos") if videos else ():
            job, detection = videos[index]
            if isinstance(result, bytes):
                _keep({detection.entry: result})
            elif job not in failed:
                failed.add(job)
                yield job, result


def _agreed(found: dict[Job, Preparation], done: list[Job]) -> dict[Job, Preparation]:
    """Takes of one calibration get one world, that of any that are `done`, and share their repairs."""
    if not found:
        return {}
    worlds = [world for job in done if (world := World.of_summary(read_summary(job.out).get("world")))]
    worlds += sorted((it.world for it in found.values()), key=lambda world: not world.level.known)
    tried = {job: it.findings for job, it in found.items() if it.findings}
    repairs = dict(
        zip(tried, shared(list(tried.values()), [changes_in(job.out) for job in done]), strict=True)
    )
    return {
        job: own._replace(
            world=worlds[0]._replace(stature=own.world.stature),
            findings=own.findings and own.findings._replace(changes=repairs[job], instants=[]),
        )
        for job, own in found.items()
    }


def _detections_of(files: TakeFiles) -> list["DetectionJob"]:
    if files.is_recording:
        return []
    found = files.detection_jobs(rig := first_rig(files))
    for camera, detection in found.items():
        detection.intake(camera, rig)  # A wrong video is refused before hours go into the others.
    return list(found.values())


def _keep(detected: dict[str, bytes]) -> None:
    for entry, content in detected.items():
        cached(entry, partial(Path.write_bytes, data=content))


def _detect(detection: "DetectionJob") -> bytes:
    return detection.run().read_bytes()


def _prepare(job: Job, detected: dict[str, bytes]) -> Preparation | None:
    _keep(detected)
    if is_hosts_own(files := job.files, job.fusion):
        return None
    return prepare(files, files.detect(first_rig(files)), repair=job.fusion.looks_ahead)


def _finish(job: Job, detected: dict[str, bytes], preparation: Preparation | None) -> dict[str, Any]:
    _keep(detected)
    with staged(job.out, overwrite=job.may_replace, keep=job.inputs) as folder:
        return process(job.files, folder, job.fusion, preparation)
