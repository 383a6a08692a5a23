"""Binary glTF 2.0: a header, a chunk of JSON, and a chunk of arrays."""

import json
import shutil
import struct
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from steadypose_common.errors import InputError

VERTICES = 34962
INDICES = 34963
"""These two codes tell a graphics card what to use an array for."""
LARGEST_JSON = 64 << 20

_HEADER = struct.Struct("<4sIII4s")
"""The header holds the magic, the version and the file's length, and then the first chunk's length and type.
"""
_COMPONENTS = {"uint8": 5121, "uint16": 5123, "float32": 5126}
_SHAPES = {(): "SCALAR", (3,): "VEC3", (4,): "VEC4", (4, 4): "MAT4"}


class GlbWriter:
    """Arrays wait in the `scratch` file, since the JSON that describes them comes first."""

    def __init__(self, scratch: IO[bytes], document: Any = None, binary: bytes = b"") -> None:
        """It adds to the `document` and `binary` chunk of another file, if it is given them."""
        self._scratch = scratch
        self._document = document or {"asset": {"version": "2.0", "generator": "steadypose"}, "scene": 0}
        scratch.write(binary + bytes(-len(binary) % 4))

    def count(self, kind: str) -> int:
        return len(self._document.get(kind, ()))

    def add(self, kind: str, **fields: Any) -> int:
        """Append to a list of the document, such as `nodes`, and return the index."""
        self._document.setdefault(kind, []).append(fields)
        return self.count(kind) - 1

    def array(self, values: NDArray[Any], target: int | None = None, *, bounded: bool = False) -> int:
        """The index of a new accessor. Positions and times must be `bounded`."""
        values = values.astype(np.float32) if values.dtype.kind == "f" else values
        use = {"target": target} if target else {}
        view = self.add(
            "bufferViews", buffer=0, byteOffset=self._scratch.tell(), byteLength=values.nbytes, **use
        )
        self._scratch.write(
            values.astype(values.dtype.newbyteorder("<")).tobytes() + bytes(-values.nbytes % 4)
        )
        rows = values.reshape(len(values), -1)
        return self.add(
            "accessors",
            bufferView=view,
            componentType=_COMPONENTS[values.dtype.name],
            count=len(values),
            type=_SHAPES[values.shape[1:]],
            **({"min": rows.min(axis=0).tolist(), "max": rows.max(axis=0).tolist()} if bounded else {}),
        )

    def write(self, path: Path) -> None:
        size = self._scratch.tell()
        self._document.setdefault("buffers", [{}])[0]["byteLength"] = size
        text = json.dumps(self._document, allow_nan=False).encode()
        text += b" " * (-len(text) % 4)
        if (length := _HEADER.size + len(text) + 8 + size) >= 1 << 32:
            raise InputError("a glb file holds at most 4 GB: choose people with --person, or a lower --rate")
        with path.open("wb") as file:
            file.write(_HEADER.pack(b"glTF", 2, length, len(text), b"JSON") + text)
            file.write(struct.pack("<I4s", size, b"BIN"))
            self._scratch.seek(0)
            shutil.copyfileobj(self._scratch, file)


def read_document(path: Path) -> Any:
    """The JSON of a binary glTF file."""
    try:
        with path.open("rb") as file:
            magic, version, _, size, kind = _HEADER.unpack(file.read(_HEADER.size))
            if (magic, version, kind) == (b"glTF", 2, b"JSON") and size <= LARGEST_JSON:
                return json.loads(file.read(size))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except (struct.error, ValueError, RecursionError):
        pass
    raise InputError(f"{path} is not a whole binary glTF 2.0 file")


def read_binary(path: Path) -> bytes:
    """The chunk of arrays of a file whose document has been read. It is empty if there is none."""
    content = path.read_bytes()
    *_, length, size, _ = _HEADER.unpack_from(content)
    if len(content) < length:
        raise InputError(f"{path} is cut off: it holds {len(content)} bytes of {length}")
    head, start = content[_HEADER.size + size :][:8], _HEADER.size + size + 8
    return content[start:][: int.from_bytes(head[:4], "little")] if head[4:] == b"BIN\0" else b""
