"""One camera from one table, under the names that any tool gives its fields."""

import re
from typing import Any

import numpy as np

from steadypose.formats.calibrations.documents import Table
from steadypose.geometry.camera import Camera, rotation_matrix
from steadypose_common.arrays import Floats
from steadypose_common.errors import InputError

_SPELLINGS = {
    "matrix": "matrix k cameramatrix intrinsicmatrix intrinsics intrinsic mtx",
    "distortions": (
        "distortions dist distcoef distcoeffs distortioncoeffs distortioncoefficients distortion distcoeff d"
    ),
    "rotation": "rotation r rot rvec rotationvector rotationmatrix rotationvalues",
    "translation": "translation t tvec translationvector translationvalues",
    "size": "size resolution imagesize imgsize",
    "width": "width imagewidth w",
    "height": "height imageheight h",
    "name": "name cameraname",
}
_POSE = f"{_SPELLINGS['rotation']} {_SPELLINGS['translation']}".split()
_PINHOLE_MODELS = ("plumb_bob", "rational_polynomial", "radtan", "pinhole", "none")
_FISHEYE_MODELS = ("equidistant", "equi", "fisheye")


def _plain(table: Table) -> Table:
    return {str(key).strip().lower().replace("_", ""): value for key, value in table.items()}


def fields(table: Table) -> Table:
    """The table under our names, whatever its letter case."""
    plain = _plain(table)
    for field, spellings in _SPELLINGS.items():
        if found := [spelling for spelling in spellings.split() if spelling in plain]:
            plain[field] = plain[found[0]]
    return _in_our_terms(plain)


def _in_our_terms(own: Table) -> Table:
    """Without the fields that are placeholders, and with those that other tools keep in another form."""
    own = {key: value for key, value in own.items() if not _is_placeholder(key, value)}
    if "fx" in own and "p" in own:  # mmpose, whose T is the camera's place
        k, p, rotation = (numbers(own.pop(key, []), key) for key in ("k", "p", "rotation"))
        own |= {"matrix": [own.pop(key, None) for key in ("fx", "fy", "cx", "cy")]}
        own |= {"distortions": np.r_[k[:2], p, k[2:]], "rotation": rotation}
        if rotation.size == 9 and (place := numbers(own.pop("t", []), "T")).size == 3:
            own["translation"] = -rotation.reshape(3, 3) @ place
    elif "p" in own and "translation" not in own:  # a ROS message, whose R rectifies a stereo pair
        own = {key: value for key, value in own.items() if key not in ("r", "rotation")}
    for key in own.keys() & {"rt", "tcamimu", "timucam"} if "translation" not in own else ():
        if (pose := numbers(own[key], key)).size not in (12, 16):
            raise InputError(f"{key} must be a 3x4 or a 4x4 matrix")
        pose = np.vstack([pose[:12].reshape(3, 4), [0, 0, 0, 1]])
        pose = np.linalg.pinv(pose).astype(float) if key == "timucam" else pose
        own |= {"rotation": pose[:3, :3], "translation": pose[:3, 3]}
    return ({"distortions": []} if "imgsize" in own else {}) | own  # 4D Association leaves zeros out


def _is_placeholder(key: str, value: object) -> bool:
    text = str(value).strip().lower() if isinstance(value, str | int | float | None) else ""
    is_size = key in ("width", "height", "w", "h")
    return text in ("null", "none") if key in _POSE else is_size and text in ("0", "-1", "0.0", "0.")


def is_camera(table: object) -> bool:
    return isinstance(table, dict) and bool(
        fields(table).keys() & {"matrix", "size", "rotation", "translation"}
    )


def is_posed(table: Table) -> bool:
    return bool(fields(table).keys() & {"rotation", "translation"})


def numbers(value: Any, what: str) -> Floats:
    try:
        array = np.array(_plain(value)["data"] if isinstance(value, dict) else value, float).ravel()
    except (KeyError, TypeError, ValueError, OverflowError):
        raise InputError(f"{what} is not an array of numbers") from None
    if not np.isfinite(array).all():
        raise InputError(f"{what} holds a value that is not finite")
    return array


def camera(name: str, table: Table) -> Camera:
    """One without a pose is at the origin."""
    own, name = fields(table), name.strip()

    def read(field: str) -> Floats:
        if field not in own:
            raise InputError(f"camera {name} has no {field}")
        return numbers(own[field], f"camera {name}: {field}")

    matrix = read("matrix")
    if matrix.size == 4:
        fx, fy, cx, cy = matrix
        matrix = np.array([fx, 0, cx, 0, fy, cy, 0, 0, 1])
    rotation, translation = (read("rotation"), read("translation")) if is_posed(own) else np.zeros((2, 3))
    if rotation.size not in (3, 9):
        raise InputError(f"camera {name}: rotation must be a Rodrigues vector or a 3x3 matrix")
    sized = bool(own.keys() & {"size", "width", "height"})
    size = read("size") if "size" in own else np.r_[read("width"), read("height")] if sized else None
    if size is not None and size.shape != (2,):
        raise InputError(f"camera {name}: size must be [width, height]")
    width, height = np.resize(2 * matrix + 1, 6)[[2, 5]].clip(1) if size is None else size
    return Camera(
        name=name,
        size=(round(width), round(height)),
        matrix=matrix,
        rotation=rotation_matrix(rotation) if rotation.size == 3 else rotation,
        translation=translation,
        distortions=read("distortions"),
        fisheye=_is_fisheye(name, own),
        size_guessed=not sized or own.get("sizeguessed") is True,
        turns=round(read("rotationcount").sum()) % 4 if "rotationcount" in own else 0,
        backdrop=bytes.fromhex("".join(re.findall("[0-9a-f]{2}", str(own.get("backdrop", "")).lower()))),
    )


def _is_fisheye(name: str, own: Table) -> bool:
    if not isinstance(stated := own.get("fisheye", False), bool):
        raise InputError(f"camera {name}: fisheye must be true or false, without quotes")
    models = [str(own[key]).strip().lower() for key in ("cameramodel", "distortionmodel") if key in own]
    if unknown := set(models) - {*_PINHOLE_MODELS, *_FISHEYE_MODELS}:
        raise InputError(
            f"camera {name}: its lens model, {min(unknown)}, is neither OpenCV's pinhole nor its fisheye"
        )
    return stated or str(own.get("fisheyemodel")) == "1" or bool(set(models) & set(_FISHEYE_MODELS))
