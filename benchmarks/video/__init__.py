"""Angles from video: filmed takes with exact truth, a peer on the same takes, and real footage."""

from benchmarks.report import Report
from benchmarks.video import angles, heads, real, silhouettes, speed, world
from benchmarks.video.takes import NEW, SHARED
from benchmarks.walk_in import scratch


def run(report: Report, quick: bool) -> None:
    with scratch() as out:
        angles.run(report, SHARED[:1] if quick else SHARED + NEW, out)
        speed.run(report, SHARED[:1] if quick else SHARED[:4], out)
        silhouettes.run(report, out)
        if not quick:
            heads.run(report, out)
            real.run(report, out)
            world.run(report, SHARED + NEW, out)
