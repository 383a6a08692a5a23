"""`steadypose preview`: a run's people, drawn over the pictures that it was made from."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import numpy as np

from steadypose.geometry.camera import Camera
from steadypose.offline.videos import open_footage
from steadypose.outputs.footage import TimedFootage, films_of
from steadypose.outputs.preview import PreviewPainter
from steadypose.runs.folder import PREVIEW, check_free, publish, scratch_in
from steadypose.runs.reading.run import StoredRun
from steadypose_common.arrays import Image
from steadypose_common.errors import InputError
from steadypose_common.progress import progress_bars
from steadypose_device.capture.sources import Source
from steadypose_device.capture.video import write_video
from steadypose_proto.skeletons import HALPE26

OVERVIEW_SCENES = 500
"""So many scenes, from all over the run, aim the 3D view."""


@dataclass
class _Reel:
    """One camera's pictures, read forwards."""

    film: TimedFootage
    source: Source
    _pictures: list[tuple[float, Image]] = field(default_factory=list)

    def at(self, time: float) -> Image:
        """The nearest to this time of the run, or black if the camera was not recording."""
        stamp = self.film.stamp(time)
        while not self._pictures or self._pictures[-1][0] < stamp:
            if (picture := next(self.source.pictures, None)) is None:
                break
            self._pictures = [*self._pictures[-1:], (picture.time_ns / 1e9, picture.image)]
        taken, image = min(self._pictures, key=lambda it: abs(it[0] - stamp))
        return image if abs(taken - stamp) * self.source.frame_rate <= 1 else np.zeros_like(image)


def write_preview(
    path: Path, videos: Path | None, fps: float | None, pattern: str | None, *, overwrite: bool
) -> Path:
    """`videos`, `fps` and `pattern` go before what the run's summary says."""
    run = StoredRun(path, strict=False)
    out = path / PREVIEW if run.is_folder else path.with_name(f"{path.stem}-{PREVIEW}")
    check_free([out], overwrite=overwrite)
    if not (times := np.array([scene.time for _, scene in run.scenes()])).size:
        raise InputError(f"{path} has no frames")
    rate = float(np.clip(1 / max(np.median(np.diff(times)), 1e-3), 1, 240)) if len(times) > 1 else 1.0
    reels = {name: _reel(it, run.rig[name]) for name, it in films_of(run, rate, videos, fps, pattern).items()}
    overview = [scene for _, scene in islice(run.scenes(), 0, None, len(times) // OVERVIEW_SCENES + 1)]
    painter = PreviewPainter(HALPE26, overview)

    def pictures() -> Iterator[Image]:
        for index, (scene, rig, *_, sways) in enumerate(run.frames()):
            images = {name: reel.at(scene.time) for name, reel in reels.items()}
            yield painter.draw(scene, rig, images, index / len(times), sways)

    with scratch_in(out.parent) as scratch, progress_bars() as progress:
        drawn = progress.track(pictures(), len(times), description="Drawing")
        write_video(draft := Path(scratch, PREVIEW), drawn, round(rate, 2))
        publish(path, {draft: out}, overwrite=overwrite)
    return out


def _reel(film: TimedFootage, camera: Camera) -> _Reel:
    source = open_footage(film.footage, film.fps)
    try:
        camera.scale_from(source.size)
    except InputError as error:
        raise InputError(f"{film.footage.path}: {error}") from None
    return _Reel(film, source)
