"""A frame's hull as a mesh: people in their identities' colours, and objects in grey."""

from pathlib import Path

from steadypose.core.selection import Selection
from steadypose.outputs import colours
from steadypose.runs.reading.run import StoredRun
from steadypose.stages.shape.meshes import surface, write_ply
from steadypose_common.errors import InputError


def write_hulls(run: StoredRun, frames: list[int], selection: Selection, folder: Path) -> None:
    """Without `frames`, of the first that has a hull."""
    wanted = set(frames)
    for moment in run.moments():
        occupancy = moment.scene.occupancy
        if occupancy and (moment.frame in wanted or (not frames and occupancy.parts)):
            everything = not selection.names and selection.zone is None
            chosen = {person.id for person in moment.scene.people if selection.counts(person)}
            parts = [part for part in occupancy.parts if everything or part.person in chosen]
            write_ply(
                folder / f"frame-{moment.frame}.ply",
                [(surface(it.cubes, occupancy.grid), colours.of_part(it.person)) for it in parts],
            )
            if not (wanted := wanted - {moment.frame}):
                return
    which = f" for frame {min(wanted)}" if wanted else ""
    raise InputError(f"{run.path} has no recorded hull{which}: hulls need silhouettes and --shape")
