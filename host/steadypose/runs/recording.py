"""The recording format: MCAP files of protobuf messages, which `recording.proto` explains."""

import io
import itertools
import json
import re
import struct
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import IO, Any, NamedTuple

import zstandard
from google.protobuf import descriptor_pb2, json_format
from google.protobuf.descriptor import FileDescriptor
from google.protobuf.message import DecodeError, Message
from mcap import records
from mcap.exceptions import McapError
from mcap.opcode import Opcode
from mcap.stream_reader import MAGIC_SIZE, StreamReader, breakup_chunk
from mcap.writer import MCAP0_MAGIC, Writer

from steadypose.runs.disk import Disk, WholeWrites
from steadypose.runs.packing import Packer
from steadypose_common.errors import InputError
from steadypose_proto.v1 import recording_pb2 as rec
from steadypose_proto.v1 import steadypose_pb2 as pb

FORMAT_VERSION = 3
SUFFIX = ".mcap"
LARGEST_CHUNK = 256 << 20

_LIBRARY = "steadypose recording "
_CONTINUOUS = "continuous"
_CHECKPOINT = "checkpoint"
_SUMMARY = "summary"
"""These three are the names of metadata records."""
BEGINS_TAKE = "begins_take"
"""This key of its summary tells the take `walk 1.2.mcap` from the second file of `walk 1.mcap`."""
_HOSTS_OWN_NAME = re.compile(r"run-\d{8}-\d{6}(-\d\d?)?/recording(-\d{1,3})?(\.\d+)?\.mcap")
"""A continuous file of format 2 does not state the name that it was given, which was of this form."""
_TOPICS: dict[str, Any] = {
    "/start": rec.Start,
    "/stance": rec.Stance,
    "/steps": rec.Step,
    "/events": rec.Event,
    "/scenes": pb.Scene,
    "/batches": rec.Batch,
}
_TOPIC_OF = {kind: topic for topic, kind in _TOPICS.items()}
_RECORD_HEAD = struct.Struct("<BQ")
_DAMAGE = (
    struct.error,
    McapError,
    zstandard.ZstdError,
    DecodeError,
    json_format.ParseError,
    ValueError,
    LookupError,
)


class Entry(NamedTuple):
    message: Any
    time: float
    sequence: int
    """A `Step` names a `Frame` by this number."""
    hello: pb.Hello | None
    """This is the hello of a `Frame`'s device."""


class Checkpoint(NamedTuple):
    """From here a file can be read without what comes before."""

    time: float
    frame: int
    """No step before it has a later time or frame, and none after it an earlier one."""
    offset: int


class _Pending(io.BytesIO):
    """A stream that keeps what is written until it is taken, and still counts from the file's start."""

    taken = 0

    def tell(self) -> int:
        return self.taken + super().tell()

    def take(self) -> bytes:
        content = self.getvalue()
        self.truncate(self.seek(0))
        self.taken += len(content)
        return content


class RecordingWriter:
    """Nothing reaches the file before `flush`, and then all of it does or none."""

    def __init__(self, path: Path, disk: Disk, *, continuous: bool = False) -> None:
        self.path, self._disk = path, disk
        self._file: WholeWrites | None = None
        self._pending, self._sequences = _Pending(), Counter[int]()
        self._writer = Writer(self._pending)
        self._writer.start(library=f"{_LIBRARY}{FORMAT_VERSION}")
        if continuous:
            self._writer.add_metadata(_CONTINUOUS, {"name": _name_in_out(path)})
        self._packer = Packer() if continuous else None
        self._schemas: dict[str, int] = {}
        self._channels: dict[object, int] = {}
        self._described: dict[int, tuple[str, str]] = {}
        self._streaming = set[int]()
        self.frames = 0
        """Since the checkpoint. A `Step` names each by this count."""

    @property
    def size(self) -> int:
        return self._pending.tell()

    def add(self, message: Message, time: float, hello: pb.Hello | None = None) -> int:
        """Returns the number of frames since the checkpoint. `time` is on the run's timeline."""
        topic = f"/frames/{hello.camera}" if hello else _TOPIC_OF[type(message)]
        self._streaming.add(channel := self._channel(topic, message, hello))
        if self._packer:
            self._packer.add(channel, nanoseconds(time), message, hello)
        else:
            self._write(channel, nanoseconds(time), message)
        self.frames += hello is not None
        return self.frames

    def summarise(self, keys: dict[str, Any]) -> None:
        """Add keys of the run's summary, so that the file can stand in for its folder."""
        self._end_chunk()
        self._writer.add_metadata(_SUMMARY, {"json": json.dumps(keys)})

    def show(self, topic: str, message: Message, time: float) -> None:
        """Add a message that is only for other programs."""
        self._write(self._channel(topic, message), nanoseconds(time), message)

    def checkpoint(self, time: float, frame: int) -> None:
        self._end_chunk()
        for key, channel in list(self._channels.items()):  # or each start of a device would stay listed
            if self._described[channel][1] and channel not in self._streaming:
                del self._channels[key], self._described[channel]
        self._streaming.clear()
        state = {"time": repr(time), "frame": str(frame), "channels": json.dumps(self._described)}
        self._writer.add_metadata(_CHECKPOINT, state)
        self._packer, self.frames = self._packer and Packer(), 0

    def flush(self) -> bool:
        """Returns whether it was written. If not, the file ends there, and is readable."""
        self._end_chunk()
        content = self._pending.take()

        def write() -> None:
            self._file = self._file or WholeWrites(self.path)
            self._file.write(content)

        return not content or self._disk.attempt(write, len(content))

    def close(self, *, finish: bool = True) -> None:
        if finish and self.flush():
            self._writer.finish()
            self.flush()
        if self._file:
            self._file.close()
            if not self._file.size:
                self.path.unlink(missing_ok=True)

    def _end_chunk(self) -> None:
        if self._packer and (packed := self._packer.batch()):
            self._write(self._channel(_TOPIC_OF[rec.Batch], packed[0]), packed[1], packed[0])
        self._writer.flush()

    def _write(self, channel: int, time_ns: int, message: Message) -> None:
        self._sequences[channel] += 1
        content = message.SerializeToString()
        self._writer.add_message(channel, time_ns, content, time_ns, self._sequences[channel])

    def _channel(self, topic: str, message: Any, hello: pb.Hello | None = None) -> int:
        if (key := (topic, hello and hello.boot_id)) not in self._channels:
            if (name := message.DESCRIPTOR.full_name) not in self._schemas:
                schema = descriptor_pb2.FileDescriptorSet(
                    file=_with_imports(message.DESCRIPTOR.file).values()
                )
                self._schemas[name] = self._writer.register_schema(
                    name, "protobuf", schema.SerializeToString()
                )
            greeting = json_format.MessageToJson(hello, indent=None) if hello else ""
            self._channels[key] = channel = self._writer.register_channel(
                topic, "protobuf", self._schemas[name], {"hello": greeting} if hello else {}
            )
            self._described[channel] = topic, greeting
        return self._channels[key]


def nanoseconds(time: float) -> int:
    return min(max(round(1e9 * time), 0), 1 << 62)


@cache
def _with_imports(file: FileDescriptor) -> dict[str, descriptor_pb2.FileDescriptorProto]:
    """By name, each after those that it imports."""
    files = {name: it for other in file.dependencies for name, it in _with_imports(other).items()}
    return files | {file.name: descriptor_pb2.FileDescriptorProto.FromString(file.serialized_pb)}


def part_path(first: Path, number: int) -> Path:
    """A take goes on from `NAME.mcap` in `NAME.2.mcap`, and so on."""
    return first.with_suffix(f".{number}{first.suffix}") if number > 1 else first


def parts_from(path: Path) -> list[Path]:
    """This file, and those in which its take goes on."""
    (first, start), parts = _place_in_take(path), [path]
    for later in itertools.takewhile(
        Path.is_file, (part_path(first, it) for it in itertools.count(start + 1))
    ):
        parts += [later] * (not is_first_part(later))
    return parts


def is_first_part(path: Path) -> bool:
    return _place_in_take(path)[1] == 1


def _place_in_take(path: Path) -> tuple[Path, int]:
    name, _, number = path.stem.rpartition(".")
    is_part = name and number.isdecimal() and not (path.is_file() and BEGINS_TAKE in summary_in(path))
    return (path.with_stem(name), int(number)) if is_part else (path, 1)


def read(path: Path, checkpoint: Checkpoint | None = None) -> Iterator[Entry]:
    """One file's messages, in the order of writing. One that was cut short gives what it has."""
    if not path.is_file():
        raise InputError(f"{path}: no such recording")
    size, decoder = path.stat().st_size, _Decoder(_format_of(path))
    with path.open("rb") as file:
        try:
            for outer in _records(file, checkpoint.offset if checkpoint else MAGIC_SIZE):
                if isinstance(outer, records.Chunk) and outer.uncompressed_size > LARGEST_CHUNK:
                    raise McapError
                for record in breakup_chunk(outer, True) if isinstance(outer, records.Chunk) else [outer]:
                    yield from decoder.entries(record)
        except _DAMAGE:
            if file.tell() < size or is_finished(path):
                raise InputError(f"{path} is damaged, {file.tell() / size:.0%} of the way through") from None


class _Decoder:
    def __init__(self, version: int) -> None:
        self._channels: dict[int, tuple[Any, pb.Hello | None]] = {}
        self._version, self._packer, self._frames = version, Packer(), 0

    def entries(self, record: object) -> Iterator[Entry]:
        match record:
            case records.Channel():
                self._note(record.id, record.topic, record.metadata.get("hello", ""))
            case records.Metadata() if record.name == _CHECKPOINT:
                self._packer, self._frames = Packer(), 0
                for id, (topic, greeting) in json.loads(record.metadata["channels"]).items():
                    if int(id) not in self._channels:
                        self._note(int(id), topic, greeting)
            case records.Message() if record.channel_id in self._channels:
                kind, own = self._channels[record.channel_id]
                outer = kind.FromString(record.data)
                for message, time_ns, hello in (
                    self._packer.unpacked(outer, self._channels)
                    if kind is rec.Batch
                    else [(outer, record.log_time, own)]
                ):
                    self._frames += hello is not None
                    yield Entry(
                        message, time_ns / 1e9, self._frames if self._version > 1 else record.sequence, hello
                    )

    def _note(self, id: int, topic: str, greeting: str) -> None:
        if greeting:
            self._channels[id] = pb.Frame, json_format.Parse(greeting, pb.Hello(), ignore_unknown_fields=True)
        elif topic in _TOPICS:
            self._channels[id] = _TOPICS[topic], None


def is_finished(path: Path) -> bool:
    """Whether the file has its end. If not, it was cut off, or is still being written."""
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - MAGIC_SIZE, 1))
        return file.read() == MCAP0_MAGIC


def checkpoints(path: Path) -> list[Checkpoint]:
    return _outline(path, version_of(path))[0]


def summary_in(path: Path) -> dict[str, Any]:
    """The keys of its run's summary that this file holds."""
    return _outline(path, version_of(path))[1]


def version_of(path: Path) -> tuple[int, ...]:
    """This value changes whenever the file does."""
    return (stat := path.stat()).st_size, stat.st_mtime_ns, stat.st_ino


@lru_cache(256)
def _outline(path: Path, version: tuple[int, ...]) -> tuple[list[Checkpoint], dict[str, Any]]:
    """One file's checkpoints and summary, from the records' heads alone."""
    found, summary, offset, size = list[Checkpoint](), dict[str, Any](), MAGIC_SIZE, version[0]
    with path.open("rb") as file, suppress(*_DAMAGE, TypeError):  # `read` tells of damage.
        while file.seek(offset) < size:
            opcode, length = _RECORD_HEAD.unpack(file.read(_RECORD_HEAD.size))
            if opcode == Opcode.METADATA:
                if (it := next(_records(file, offset))).name == _CHECKPOINT:
                    found.append(Checkpoint(float(it.metadata["time"]), int(it.metadata["frame"]), offset))
                elif it.name == _SUMMARY:
                    summary |= json.loads(it.metadata["json"])
            offset = size if opcode == Opcode.DATA_END else min(offset + _RECORD_HEAD.size + length, size)
    return found, summary


def is_expendable(path: Path) -> bool:
    """Whether a host wrote this file unasked, and nobody has renamed or moved it or its folder since."""
    match _opening(path):
        case [_, records.Metadata(name=name, metadata=stated)] if name == _CONTINUOUS:
            own = _name_in_out(path)
            return own == stated["name"] if "name" in stated else bool(_HOSTS_OWN_NAME.fullmatch(own))
    return False


def _name_in_out(path: Path) -> str:
    return f"{path.parent.name}/{path.name}"


def _format_of(path: Path) -> int:
    version = next((it.library.removeprefix(_LIBRARY) for it in _opening(path)[:1]), "")
    if not version.isdecimal():
        raise InputError(f"{path} is not a steadypose recording")
    if int(version) > FORMAT_VERSION:
        raise InputError(f"{path} was recorded by a later steadypose")
    return int(version)


def _opening(path: Path) -> list[Any]:
    """Its header, if that is ours, and any record after it."""
    opening: list[Any] = []
    with path.open("rb") as file, suppress(*_DAMAGE):
        for record in itertools.islice(_records(file, 0), 2):
            if not (opening or (isinstance(record, records.Header) and record.library.startswith(_LIBRARY))):
                break
            opening.append(record)
    return opening


def _records(file: IO[bytes], offset: int) -> Iterator[Any]:
    file.seek(offset)
    return StreamReader(
        file, skip_magic=offset > 0, emit_chunks=True, record_size_limit=LARGEST_CHUNK
    ).records
