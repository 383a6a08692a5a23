"""What a folder of recordings holds, and which camera each of them is of."""

import difflib
import fnmatch
import itertools
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cached_property, partial
from hashlib import blake2s
from pathlib import Path
from typing import NamedTuple

from steadypose.core.rig import Rig
from steadypose.formats.openpose import FrameFiles
from steadypose.runs.folder import POSES
from steadypose_common.errors import InputError
from steadypose_common.text import natural, shell_quoted

VIDEO_SUFFIXES = (
    *(".3gp", ".avi", ".flv", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4"),
    *(".mpeg", ".mpg", ".mts", ".mxf", ".ts", ".webm", ".wmv"),
)
PICTURE_SUFFIXES = (".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp")
OPENPOSE_SUFFIX = "_json"
LONGEST_GAP = 10_000
"""Pictures whose numbers are farther apart are numbered by a clock, and are simply counted."""

_CHAPTER = re.compile(r"(G[HXP])(\d\d)(\d{4})", re.IGNORECASE)
"""A GoPro names the files of one recording GX010042, GX020042 and so on, or GOPR0042, GP010042 and so on."""
_NUMBERED = re.compile(r"(.*?)(\d+)(\D*)")

Media = Callable[[Path], list[Path]]
"""This gives the videos and pictures of a folder that count."""


class UnknownCamera(InputError):
    """A take has a recording whose name is none of the calibration's."""


class Footage(NamedTuple):
    path: Path
    """A video, an OpenPose folder, or where the pictures are."""
    pictures: tuple[tuple[int, Path], ...] = ()
    """These come with their frame numbers."""
    chapters: tuple[Path, ...] = ()
    """The video goes on in these files."""

    @property
    def files(self) -> list[Path]:
        return [path for _, path in self.pictures] or [self.path, *self.chapters]

    @property
    def is_openpose(self) -> bool:
        return self.path.name.lower().endswith(OPENPOSE_SUFFIX)


class TakeFolder:
    """A take's folder. It and each folder in it are listed once, however often they are asked about."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._listings: dict[Path, list[Path]] = {}
        self._frame_files: dict[Path, tuple[FrameFiles, int]] = {}

    def footage(
        self, rig: Rig | None, pattern: str | None = None, but: str | None = None
    ) -> dict[str, Footage]:
        """The files that match `pattern`, `but` not that, by the camera's name in the calibration if there is
        one.
        """
        if not (folder := self.path).is_dir():
            raise InputError(f"{folder} is not a folder" if folder.exists() else f"{folder}: no such folder")
        if not (
            named := _named_footage(
                folder, self._folders, rig, partial(self._media, pattern=pattern, but=but)
            )
        ):
            matching = f" that match {pattern}" if pattern else ""
            kinds = f"videos (NAME.mp4), pictures or OpenPose folders (NAME{OPENPOSE_SUFFIX})"
            raise InputError(f"{folder} holds no {kinds}{matching}")
        return _by_camera(folder, named, rig)

    def frame_files(self, folder: Path) -> FrameFiles:
        """The files of one of its OpenPose folders."""
        if folder not in self._frame_files:
            digest = 0

            def noted(entry: os.DirEntry[str]) -> os.DirEntry[str]:
                nonlocal digest
                digest += _digest(entry)
                return entry

            with os.scandir(folder) as scanned:
                files = FrameFiles(folder, map(noted, scanned))
            self._frame_files[folder] = files, digest
        return self._frame_files[folder][0]

    @cached_property
    def digest(self) -> int:
        """A digest of the names, sizes and times of all files that a take could be read from."""
        if not self.path.is_dir():
            return _digest(self.path)
        totals = []  # These are sums, since a folder's files come in any order.
        for folder in (self.path, *self._folders):
            if folder != self.path and Footage(folder).is_openpose:
                self.frame_files(folder)
                totals.append(self._frame_files[folder][1])
            else:
                totals.append(sum(map(_digest, self._media(folder))))
        return hash(tuple(filter(None, totals)))

    @cached_property
    def _folders(self) -> list[Path]:
        return [path for path in self._listing(self.path) if path.is_dir()]

    def _listing(self, folder: Path) -> list[Path]:
        if folder not in self._listings:
            self._listings[folder] = entries(folder)
        return self._listings[folder]

    def _media(self, folder: Path, pattern: str | None = None, but: str | None = None) -> list[Path]:
        return [
            path
            for path in self._listing(folder)
            if path.suffix.lower() in VIDEO_SUFFIXES + PICTURE_SUFFIXES
            and fnmatch.fnmatchcase(path.name.lower(), (pattern or "*").lower())
            and not fnmatch.fnmatchcase(path.name.lower(), (but or "").lower())
        ]


def _digest(file: Path | os.DirEntry[str]) -> int:
    try:
        stat = file.stat()
    except OSError:  # It may be a link to nothing.
        return 0
    facts = f"{file.name} {stat.st_size} {stat.st_mtime_ns}".encode(errors="replace")
    return int.from_bytes(blake2s(facts).digest(), "little")


def _named_footage(
    folder: Path, folders: list[Path], rig: Rig | None, media: Media
) -> list[tuple[str, Footage]]:
    """OpenPose folders come first, since tools leave annotated videos beside them; then videos, a folder for
    each camera, and last pictures named for their camera and frame. A later kind adds only further cameras.
    """
    files, named = media(folder), list[tuple[str, Footage]]()

    def is_new(name: str) -> bool:
        """Whether this is a further camera: by the calibration, or by being numbered like the others."""
        others = [other.casefold() for other, _ in named]
        alike = re.sub(r"\d+", "0", name.casefold()) in (re.sub(r"\d+", "0", it) for it in others)
        return not named or (name.casefold() not in others and bool(alike or (rig and rig.find(name))))

    named += [
        (path.name[: -len(OPENPOSE_SUFFIX)], it) for path in folders if (it := Footage(path)).is_openpose
    ]
    named += [(it.path.stem, it) for it in _videos(files) if is_new(it.path.stem)]
    named += [(it.name, own) for it in folders if is_new(it.name) and (own := _in_folder(it, media))]
    pictures = [path for path in files if path.suffix.lower() in PICTURE_SUFFIXES]
    named += [(name, own) for name, own in _by_prefix(folder, pictures, rig) if is_new(name)]
    if rig and (missing := len(rig) - len(named)) > 0:
        known = {name.casefold() for name, _ in named} | {it.path.name.casefold() for _, it in named}
        spare = _lone_recordings([it for it in folders if it.name.casefold() not in known], media)
        named += spare if len(spare) == missing else []  # those cameras, under other names
    return named


def _by_camera(folder: Path, named: list[tuple[str, Footage]], rig: Rig | None) -> dict[str, Footage]:
    found: dict[str, Footage] = {}
    for name, footage in named:
        try:
            camera = rig.camera(name).name if rig else name
        except InputError as error:
            assert rig
            advice = suggestion([name for name, _ in named], rig)
            raise UnknownCamera(f"{footage.path}: {error}. {advice}") from None
        if (other := found.setdefault(camera, footage)) is not footage:
            raise InputError(f"{other.path} and {footage.path.name} are both camera {camera}: move one away")
    if len(found) < 2:
        raise InputError(
            f"3D needs at least two cameras, and {folder} holds only {named[0][0]}: "
            "put a clip from each camera into one folder"
        )
    return found


def suggestion(names: Iterable[str], rig: Rig) -> str:
    """The options that would pair these names with the rig's: by their numbers, or else by likeness."""
    names = list(names)
    strangers = [name for name in names if not rig.find(name)]
    free = rig.keys() - {camera.name for name in names if (camera := rig.find(name))}

    def likeness(pair: tuple[str, str]) -> tuple[bool, float]:
        ours, theirs = ([int(digits) for digits in re.findall(r"\d+", name)][-1:] for name in pair)
        return ours == theirs, difflib.SequenceMatcher(None, pair[0].casefold(), pair[1].casefold()).ratio()

    pairs: dict[str, str] = {}
    for own, name in sorted(
        ((own, name) for own in sorted(free) for name in strangers), key=likeness, reverse=True
    ):
        if name not in pairs and own not in pairs.values():
            pairs[name] = own
    options = " ".join(
        f"--map {shell_quoted(f'{pairs[name]}={name}')}" for name in strangers if name in pairs
    )
    if not options:
        return "Move it away, or calibrate it"
    spare = [name for name in strangers if name not in pairs]
    away = f"move {', '.join(spare)} away and " * bool(spare)
    return f"If they are the same cameras, {away}say which is which. Going by names alone, add {options}"


def pictures_by_camera(path: Path) -> dict[str, Path]:
    """A video or picture, or a folder of them or of image folders, each named for its camera."""
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    paths: dict[str, Path] = {}
    for entry in entries(path) if path.is_dir() else [path]:
        if entry.is_dir() or entry.suffix.lower() in VIDEO_SUFFIXES + PICTURE_SUFFIXES:
            name = entry.name if entry.is_dir() else entry.stem
            if (other := paths.setdefault(name, entry)) != entry:
                raise InputError(f"{other} and {entry.name} are both camera {name}: move one away")
    if not paths:
        raise InputError(f"{path} holds no videos (NAME.mp4), pictures (NAME.png) or image folders")
    return paths


def entries(folder: Path) -> list[Path]:
    """What a folder holds, in natural order and without hidden files."""
    return sorted(
        (path for path in folder.iterdir() if path.name[0] != "."), key=lambda path: natural(path.name)
    )


def _in_folder(folder: Path, media: Media) -> Footage | None:
    """A camera's own folder holds one video, or one series of pictures."""
    videos, series = {it.path: it for it in _videos(media(folder))}, defaultdict(list)
    for path in media(folder):
        if path in videos:
            series[path.name].append(path)
        elif path.suffix.lower() in PICTURE_SUFFIXES:
            series[re.sub(r"\d.*\d|\d", "*", path.stem.lower()) + path.suffix.lower()].append(path)
    if len(series) > 1:
        raise InputError(
            f"{folder} holds several recordings: give --pattern {' or '.join(map(shell_quoted, series))}"
        )
    if not (paths := next(iter(series.values()), [])):
        return None
    return videos.get(paths[0]) or Footage(folder, _numbered(paths))


def _videos(files: list[Path]) -> list[Footage]:
    """The videos among these files, each with its later chapters."""
    recordings = defaultdict[str, dict[int, Path]](dict)
    for path in (it for it in files if it.suffix.lower() in VIDEO_SUFFIXES):
        if match := _CHAPTER.fullmatch(re.sub("^GOPR", "GP00", path.stem.upper())):
            recordings[f"{match[1]}/{match[3]}{path.suffix}"][int(match[2])] = path
        else:
            recordings[path.name][0] = path
    for chapters in recordings.values():
        if missing := sorted(set(range(min(chapters), max(chapters))) - chapters.keys()):
            raise InputError(
                f"{chapters[max(chapters)]} is a later chapter of a recording, which lacks chapter "
                f"{missing[0]}: copy that one from the camera too"
            )
    ordered = ([own[number] for number in sorted(own)] for own in recordings.values())
    return [Footage(first, chapters=tuple(later)) for first, *later in ordered]


def _lone_recordings(folders: list[Path], media: Media) -> list[tuple[str, Footage]]:
    """Those of the folders that could be one camera's, and hold no results."""
    found = []
    for folder in folders:
        with suppress(InputError):
            if not (folder / POSES).exists() and (own := _in_folder(folder, media)):
                found.append((folder.name, own))
    return found


def _by_prefix(folder: Path, pictures: list[Path], rig: Rig | None) -> list[tuple[str, Footage]]:
    """`NAME.jpg`, or `NAME_0001.jpg` and so on."""
    series = defaultdict(list)
    for path in pictures:
        series[
            path.stem if rig and rig.find(path.stem) else re.sub(r"(?<=.)[-_ .]\d+$", "", path.stem)
        ].append(path)
    return [
        (name, Footage(folder, ((0, paths[0]),) if paths[0].stem == name else _numbered(paths)))
        for name, paths in series.items()
    ]


def _numbered(paths: list[Path]) -> tuple[tuple[int, Path], ...]:
    numbers = [int(match[2]) if (match := _NUMBERED.fullmatch(path.stem)) else 0 for path in paths]
    usable = all(0 < later - earlier <= LONGEST_GAP for earlier, later in itertools.pairwise(numbers))
    return tuple(zip(numbers if usable and numbers[0] < 1e9 else range(len(paths)), paths, strict=True))
