"""What a study's folder says: who took part, which trials there are, and what to make of each."""

import math
import unicodedata
from pathlib import Path
from typing import Any, NamedTuple

from steadypose.formats.tables import LENGTHS, read_table
from steadypose.offline.folders import entries
from steadypose.outputs.tasks.analysis import OTHER, TASKS, task_named
from steadypose_common.errors import InputError
from steadypose_common.text import natural

PARTICIPANTS = "participants.csv"
TRIALS = "trials.csv"
MASSES = {"kg": 1.0, "kilogram": 1.0, "lb": 0.45359237, "pound": 0.45359237}
SECONDS = dict.fromkeys(("s", "", "sec", "second"), 1.0)
HEIGHTS_M = (0.5, 2.5)
MASSES_KG = (3.0, 400.0)
MOST_INCHES = 90.0
"""A height without a unit that is less than this, and too much for metres, may be in feet or inches."""


class Participant(NamedTuple):
    name: str
    """This is the name of their folder."""
    height_m: float
    mass_kg: float
    """It is NaN where the table does not give it."""


class Trial(NamedTuple):
    participant: Participant
    path: Path
    task: str
    start: float | None = None
    end: float | None = None
    person: int | None = None
    """This is the participant's id in the trial's results, where the user has chosen it."""

    @property
    def label(self) -> Path:
        return Path(self.participant.name, self.path.name)


def trials_in(folder: Path, out: Path) -> list[Trial]:
    """The study's trials, by participant and then by name. The folder `out` holds none."""
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder")
    people = {_key(it.name): it for it in entries(folder) if it.is_dir() and it.resolve() != out.resolve()}
    participants = _participants(folder, people)
    trials = {
        (key, _key(path.name)): Trial(participants[key], path, task_named(path.name) or OTHER)
        for key, own in people.items()
        for path in entries(own)
        if path.is_dir()
    }
    if not trials:
        raise InputError(f"{folder} holds no trials: each one's videos go in PARTICIPANT/TRIAL/")
    if table := _table(folder, TRIALS):
        optional, seen = ("task", "start", "end", "person"), set()
        numbers = {"start": SECONDS, "end": SECONDS, "person": {}}
        for row in read_table(table, ("participant", "trial", "task"), numbers, optional).rows:
            key, label = (
                (_key(row["participant"]), _key(row["trial"])),
                f"{row['participant']}/{row['trial']}",
            )
            if key not in trials or key in seen:
                raise InputError(f"{table}: {label} {'is there twice' if key in seen else 'has no folder'}")
            seen.add(key)
            trials[key] = _overruled(trials[key], row, f"{table}: {label}")
    return list(trials.values())


def _key(name: str) -> str:
    """Names are the same in any letter case, and without the leading zeros that a spreadsheet drops."""
    return natural(unicodedata.normalize("NFC", name).strip())


def _table(folder: Path, name: str) -> Path | None:
    return next((it for it in entries(folder) if it.name.lower() == name), None)


def _participants(folder: Path, people: dict[str, Path]) -> dict[str, Participant]:
    if not (table := _table(folder, PARTICIPANTS)):
        raise InputError(f"{folder} needs a {PARTICIPANTS}, with the columns name, height and mass")
    if len(people) < sum(it.is_dir() and _key(it.name) in people for it in entries(folder)):
        raise InputError(f"two of the folders in {folder} have names that a spreadsheet cannot tell apart")
    rows, stated = read_table(table, ("name",), {"height": LENGTHS, "mass": MASSES}, ("mass",))
    found: dict[str, Participant] = {}
    for row in rows:
        name, height, mass = row["name"], row["height"], row.get("mass", math.nan)
        if "height" not in stated and height > MOST_INCHES:
            height *= LENGTHS["cm" if height < 100 * HEIGHTS_M[1] else "mm"]
        if not HEIGHTS_M[0] <= height <= HEIGHTS_M[1]:
            raise InputError(
                f"{table}: {name}'s height is {row['height']:g}: give metres, or name the unit, as in "
                "height (cm)"
            )
        if mass < MASSES_KG[0] or mass > MASSES_KG[1]:
            raise InputError(f"{table}: {name}'s mass is {mass:g}, which cannot be kilograms")
        if _key(name) in found:
            raise InputError(f"{table}: {name} is there twice")
        found[_key(name)] = Participant(people.get(_key(name), Path(name)).name, round(height, 6), mass)
    if missing := [
        it.name for key, it in people.items() if key not in found and any(map(Path.is_dir, entries(it)))
    ]:
        raise InputError(f"{table} has no row for the folder {missing[0]}")
    return found


def _overruled(trial: Trial, row: dict[str, Any], where: str) -> Trial:
    task = task_named(row["task"]) if "task" in row else trial.task
    if not task:
        raise InputError(f"{where}: the task {row['task']} is none of {', '.join(TASKS)}")
    if not 0 <= row.get("start", 0) < row.get("end", math.inf):
        raise InputError(f"{where}: start must be 0 or more, and before end")
    if row.get("person", 1) % 1 or row.get("person", 1) < 1:
        raise InputError(f"{where}: person must be an id, such as 2")
    person = round(row["person"]) if "person" in row else None
    return trial._replace(task=task, start=row.get("start"), end=row.get("end"), person=person)
