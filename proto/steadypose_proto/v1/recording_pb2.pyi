from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Camera(_message.Message):
    __slots__ = ("name", "width", "height", "matrix", "distortions", "fisheye", "rotation", "translation", "delay_s", "size_guessed", "mirrored")
    NAME_FIELD_NUMBER: _ClassVar[int]
    WIDTH_FIELD_NUMBER: _ClassVar[int]
    HEIGHT_FIELD_NUMBER: _ClassVar[int]
    MATRIX_FIELD_NUMBER: _ClassVar[int]
    DISTORTIONS_FIELD_NUMBER: _ClassVar[int]
    FISHEYE_FIELD_NUMBER: _ClassVar[int]
    ROTATION_FIELD_NUMBER: _ClassVar[int]
    TRANSLATION_FIELD_NUMBER: _ClassVar[int]
    DELAY_S_FIELD_NUMBER: _ClassVar[int]
    SIZE_GUESSED_FIELD_NUMBER: _ClassVar[int]
    MIRRORED_FIELD_NUMBER: _ClassVar[int]
    name: str
    width: int
    height: int
    matrix: _containers.RepeatedScalarFieldContainer[float]
    distortions: _containers.RepeatedScalarFieldContainer[float]
    fisheye: bool
    rotation: _containers.RepeatedScalarFieldContainer[float]
    translation: _containers.RepeatedScalarFieldContainer[float]
    delay_s: float
    size_guessed: bool
    mirrored: bool
    def __init__(self, name: _Optional[str] = ..., width: _Optional[int] = ..., height: _Optional[int] = ..., matrix: _Optional[_Iterable[float]] = ..., distortions: _Optional[_Iterable[float]] = ..., fisheye: bool = ..., rotation: _Optional[_Iterable[float]] = ..., translation: _Optional[_Iterable[float]] = ..., delay_s: _Optional[float] = ..., size_guessed: bool = ..., mirrored: bool = ...) -> None: ...

class Start(_message.Message):
    __slots__ = ("calibration", "by_host", "camera_order", "time", "tracks", "identities")
    CALIBRATION_FIELD_NUMBER: _ClassVar[int]
    BY_HOST_FIELD_NUMBER: _ClassVar[int]
    CAMERA_ORDER_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    TRACKS_FIELD_NUMBER: _ClassVar[int]
    IDENTITIES_FIELD_NUMBER: _ClassVar[int]
    calibration: _containers.RepeatedCompositeFieldContainer[Camera]
    by_host: bool
    camera_order: _containers.RepeatedScalarFieldContainer[str]
    time: float
    tracks: bytes
    identities: str
    def __init__(self, calibration: _Optional[_Iterable[_Union[Camera, _Mapping]]] = ..., by_host: bool = ..., camera_order: _Optional[_Iterable[str]] = ..., time: _Optional[float] = ..., tracks: _Optional[bytes] = ..., identities: _Optional[str] = ...) -> None: ...

class Batch(_message.Message):
    __slots__ = ("index", "likes", "low", "high", "scores", "known", "joint_moves", "other_moves")
    INDEX_FIELD_NUMBER: _ClassVar[int]
    LIKES_FIELD_NUMBER: _ClassVar[int]
    LOW_FIELD_NUMBER: _ClassVar[int]
    HIGH_FIELD_NUMBER: _ClassVar[int]
    SCORES_FIELD_NUMBER: _ClassVar[int]
    KNOWN_FIELD_NUMBER: _ClassVar[int]
    JOINT_MOVES_FIELD_NUMBER: _ClassVar[int]
    OTHER_MOVES_FIELD_NUMBER: _ClassVar[int]
    index: bytes
    likes: bytes
    low: bytes
    high: bytes
    scores: bytes
    known: bytes
    joint_moves: bytes
    other_moves: bytes
    def __init__(self, index: _Optional[bytes] = ..., likes: _Optional[bytes] = ..., low: _Optional[bytes] = ..., high: _Optional[bytes] = ..., scores: _Optional[bytes] = ..., known: _Optional[bytes] = ..., joint_moves: _Optional[bytes] = ..., other_moves: _Optional[bytes] = ...) -> None: ...

class BatchIndex(_message.Message):
    __slots__ = ("channels", "times_ns", "people", "messages")
    CHANNELS_FIELD_NUMBER: _ClassVar[int]
    TIMES_NS_FIELD_NUMBER: _ClassVar[int]
    PEOPLE_FIELD_NUMBER: _ClassVar[int]
    MESSAGES_FIELD_NUMBER: _ClassVar[int]
    channels: _containers.RepeatedScalarFieldContainer[int]
    times_ns: _containers.RepeatedScalarFieldContainer[int]
    people: _containers.RepeatedScalarFieldContainer[int]
    messages: _containers.RepeatedScalarFieldContainer[bytes]
    def __init__(self, channels: _Optional[_Iterable[int]] = ..., times_ns: _Optional[_Iterable[int]] = ..., people: _Optional[_Iterable[int]] = ..., messages: _Optional[_Iterable[bytes]] = ...) -> None: ...

class Stance(_message.Message):
    __slots__ = ("cameras", "doubted", "in_doubt")
    CAMERAS_FIELD_NUMBER: _ClassVar[int]
    DOUBTED_FIELD_NUMBER: _ClassVar[int]
    IN_DOUBT_FIELD_NUMBER: _ClassVar[int]
    cameras: _containers.RepeatedCompositeFieldContainer[Camera]
    doubted: _containers.RepeatedScalarFieldContainer[str]
    in_doubt: bool
    def __init__(self, cameras: _Optional[_Iterable[_Union[Camera, _Mapping]]] = ..., doubted: _Optional[_Iterable[str]] = ..., in_doubt: bool = ...) -> None: ...

class Step(_message.Message):
    __slots__ = ("frame", "time", "views")
    FRAME_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    VIEWS_FIELD_NUMBER: _ClassVar[int]
    frame: int
    time: float
    views: _containers.RepeatedCompositeFieldContainer[StepView]
    def __init__(self, frame: _Optional[int] = ..., time: _Optional[float] = ..., views: _Optional[_Iterable[_Union[StepView, _Mapping]]] = ...) -> None: ...

class StepView(_message.Message):
    __slots__ = ("frames", "share", "time")
    FRAMES_FIELD_NUMBER: _ClassVar[int]
    SHARE_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    frames: _containers.RepeatedScalarFieldContainer[int]
    share: float
    time: float
    def __init__(self, frames: _Optional[_Iterable[int]] = ..., share: _Optional[float] = ..., time: _Optional[float] = ...) -> None: ...

class Event(_message.Message):
    __slots__ = ("time", "camera", "kind", "details")
    TIME_FIELD_NUMBER: _ClassVar[int]
    CAMERA_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    DETAILS_FIELD_NUMBER: _ClassVar[int]
    time: float
    camera: str
    kind: str
    details: str
    def __init__(self, time: _Optional[float] = ..., camera: _Optional[str] = ..., kind: _Optional[str] = ..., details: _Optional[str] = ...) -> None: ...
