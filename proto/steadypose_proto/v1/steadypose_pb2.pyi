from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Timebase(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    TIMEBASE_UNSPECIFIED: _ClassVar[Timebase]
    TIMEBASE_LIVE: _ClassVar[Timebase]
    TIMEBASE_RECORDED: _ClassVar[Timebase]

class RigStatus(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    RIG_STATUS_UNSPECIFIED: _ClassVar[RigStatus]
    RIG_STATUS_SOUND: _ClassVar[RigStatus]
    RIG_STATUS_DEGRADED: _ClassVar[RigStatus]
    RIG_STATUS_BLIND: _ClassVar[RigStatus]
TIMEBASE_UNSPECIFIED: Timebase
TIMEBASE_LIVE: Timebase
TIMEBASE_RECORDED: Timebase
RIG_STATUS_UNSPECIFIED: RigStatus
RIG_STATUS_SOUND: RigStatus
RIG_STATUS_DEGRADED: RigStatus
RIG_STATUS_BLIND: RigStatus

class DeviceMessage(_message.Message):
    __slots__ = ("hello", "frame", "pong", "goodbye", "picture")
    HELLO_FIELD_NUMBER: _ClassVar[int]
    FRAME_FIELD_NUMBER: _ClassVar[int]
    PONG_FIELD_NUMBER: _ClassVar[int]
    GOODBYE_FIELD_NUMBER: _ClassVar[int]
    PICTURE_FIELD_NUMBER: _ClassVar[int]
    hello: Hello
    frame: Frame
    pong: Pong
    goodbye: Goodbye
    picture: AimingPicture
    def __init__(self, hello: _Optional[_Union[Hello, _Mapping]] = ..., frame: _Optional[_Union[Frame, _Mapping]] = ..., pong: _Optional[_Union[Pong, _Mapping]] = ..., goodbye: _Optional[_Union[Goodbye, _Mapping]] = ..., picture: _Optional[_Union[AimingPicture, _Mapping]] = ...) -> None: ...

class HostMessage(_message.Message):
    __slots__ = ("ping", "ack", "calibration", "hints")
    PING_FIELD_NUMBER: _ClassVar[int]
    ACK_FIELD_NUMBER: _ClassVar[int]
    CALIBRATION_FIELD_NUMBER: _ClassVar[int]
    HINTS_FIELD_NUMBER: _ClassVar[int]
    ping: Ping
    ack: Ack
    calibration: Calibration
    hints: Hints
    def __init__(self, ping: _Optional[_Union[Ping, _Mapping]] = ..., ack: _Optional[_Union[Ack, _Mapping]] = ..., calibration: _Optional[_Union[Calibration, _Mapping]] = ..., hints: _Optional[_Union[Hints, _Mapping]] = ...) -> None: ...

class Hello(_message.Message):
    __slots__ = ("protocol_version", "camera", "width", "height", "skeleton", "boot_id", "timebase", "frame_rate", "network", "backend", "wants_hints", "pictures")
    PROTOCOL_VERSION_FIELD_NUMBER: _ClassVar[int]
    CAMERA_FIELD_NUMBER: _ClassVar[int]
    WIDTH_FIELD_NUMBER: _ClassVar[int]
    HEIGHT_FIELD_NUMBER: _ClassVar[int]
    SKELETON_FIELD_NUMBER: _ClassVar[int]
    BOOT_ID_FIELD_NUMBER: _ClassVar[int]
    TIMEBASE_FIELD_NUMBER: _ClassVar[int]
    FRAME_RATE_FIELD_NUMBER: _ClassVar[int]
    NETWORK_FIELD_NUMBER: _ClassVar[int]
    BACKEND_FIELD_NUMBER: _ClassVar[int]
    WANTS_HINTS_FIELD_NUMBER: _ClassVar[int]
    PICTURES_FIELD_NUMBER: _ClassVar[int]
    protocol_version: int
    camera: str
    width: int
    height: int
    skeleton: str
    boot_id: str
    timebase: Timebase
    frame_rate: float
    network: str
    backend: str
    wants_hints: bool
    pictures: bool
    def __init__(self, protocol_version: _Optional[int] = ..., camera: _Optional[str] = ..., width: _Optional[int] = ..., height: _Optional[int] = ..., skeleton: _Optional[str] = ..., boot_id: _Optional[str] = ..., timebase: _Optional[_Union[Timebase, str]] = ..., frame_rate: _Optional[float] = ..., network: _Optional[str] = ..., backend: _Optional[str] = ..., wants_hints: bool = ..., pictures: bool = ...) -> None: ...

class Frame(_message.Message):
    __slots__ = ("number", "time_ns", "keypoints", "colours", "silhouette", "heads", "background", "sway", "hands")
    NUMBER_FIELD_NUMBER: _ClassVar[int]
    TIME_NS_FIELD_NUMBER: _ClassVar[int]
    KEYPOINTS_FIELD_NUMBER: _ClassVar[int]
    COLOURS_FIELD_NUMBER: _ClassVar[int]
    SILHOUETTE_FIELD_NUMBER: _ClassVar[int]
    HEADS_FIELD_NUMBER: _ClassVar[int]
    BACKGROUND_FIELD_NUMBER: _ClassVar[int]
    SWAY_FIELD_NUMBER: _ClassVar[int]
    HANDS_FIELD_NUMBER: _ClassVar[int]
    number: int
    time_ns: int
    keypoints: bytes
    colours: bytes
    silhouette: Silhouette
    heads: bytes
    background: BackgroundMotion
    sway: bytes
    hands: bytes
    def __init__(self, number: _Optional[int] = ..., time_ns: _Optional[int] = ..., keypoints: _Optional[bytes] = ..., colours: _Optional[bytes] = ..., silhouette: _Optional[_Union[Silhouette, _Mapping]] = ..., heads: _Optional[bytes] = ..., background: _Optional[_Union[BackgroundMotion, _Mapping]] = ..., sway: _Optional[bytes] = ..., hands: _Optional[bytes] = ...) -> None: ...

class BackgroundMotion(_message.Message):
    __slots__ = ("reference", "lost", "matches")
    REFERENCE_FIELD_NUMBER: _ClassVar[int]
    LOST_FIELD_NUMBER: _ClassVar[int]
    MATCHES_FIELD_NUMBER: _ClassVar[int]
    reference: int
    lost: bool
    matches: bytes
    def __init__(self, reference: _Optional[int] = ..., lost: bool = ..., matches: _Optional[bytes] = ...) -> None: ...

class Silhouette(_message.Message):
    __slots__ = ("width", "height", "rows")
    WIDTH_FIELD_NUMBER: _ClassVar[int]
    HEIGHT_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    width: int
    height: int
    rows: bytes
    def __init__(self, width: _Optional[int] = ..., height: _Optional[int] = ..., rows: _Optional[bytes] = ...) -> None: ...

class AimingPicture(_message.Message):
    __slots__ = ("jpeg",)
    JPEG_FIELD_NUMBER: _ClassVar[int]
    jpeg: bytes
    def __init__(self, jpeg: _Optional[bytes] = ...) -> None: ...

class Goodbye(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class Ping(_message.Message):
    __slots__ = ("host_time_ns", "wants_picture")
    HOST_TIME_NS_FIELD_NUMBER: _ClassVar[int]
    WANTS_PICTURE_FIELD_NUMBER: _ClassVar[int]
    host_time_ns: int
    wants_picture: bool
    def __init__(self, host_time_ns: _Optional[int] = ..., wants_picture: bool = ...) -> None: ...

class Pong(_message.Message):
    __slots__ = ("host_time_ns", "device_time_ns", "temperature_c")
    HOST_TIME_NS_FIELD_NUMBER: _ClassVar[int]
    DEVICE_TIME_NS_FIELD_NUMBER: _ClassVar[int]
    TEMPERATURE_C_FIELD_NUMBER: _ClassVar[int]
    host_time_ns: int
    device_time_ns: int
    temperature_c: float
    def __init__(self, host_time_ns: _Optional[int] = ..., device_time_ns: _Optional[int] = ..., temperature_c: _Optional[float] = ...) -> None: ...

class Ack(_message.Message):
    __slots__ = ("number",)
    NUMBER_FIELD_NUMBER: _ClassVar[int]
    number: int
    def __init__(self, number: _Optional[int] = ...) -> None: ...

class Calibration(_message.Message):
    __slots__ = ("state", "rotation", "translation", "delay_s", "reference")
    STATE_FIELD_NUMBER: _ClassVar[int]
    ROTATION_FIELD_NUMBER: _ClassVar[int]
    TRANSLATION_FIELD_NUMBER: _ClassVar[int]
    DELAY_S_FIELD_NUMBER: _ClassVar[int]
    REFERENCE_FIELD_NUMBER: _ClassVar[int]
    state: str
    rotation: _containers.RepeatedScalarFieldContainer[float]
    translation: _containers.RepeatedScalarFieldContainer[float]
    delay_s: float
    reference: int
    def __init__(self, state: _Optional[str] = ..., rotation: _Optional[_Iterable[float]] = ..., translation: _Optional[_Iterable[float]] = ..., delay_s: _Optional[float] = ..., reference: _Optional[int] = ...) -> None: ...

class Hints(_message.Message):
    __slots__ = ("people",)
    PEOPLE_FIELD_NUMBER: _ClassVar[int]
    people: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, people: _Optional[_Iterable[float]] = ...) -> None: ...

class StatusRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class RecordRequest(_message.Message):
    __slots__ = ("take",)
    TAKE_FIELD_NUMBER: _ClassVar[int]
    take: str
    def __init__(self, take: _Optional[str] = ...) -> None: ...

class HostStatus(_message.Message):
    __slots__ = ("protocol_version", "unix_time_ns", "calibrated", "status", "frames", "people", "subscribers", "write_error", "cameras", "take", "calibration_needs", "run_id", "recording_left_s", "zones", "calibration_progress")
    PROTOCOL_VERSION_FIELD_NUMBER: _ClassVar[int]
    UNIX_TIME_NS_FIELD_NUMBER: _ClassVar[int]
    CALIBRATED_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    FRAMES_FIELD_NUMBER: _ClassVar[int]
    PEOPLE_FIELD_NUMBER: _ClassVar[int]
    SUBSCRIBERS_FIELD_NUMBER: _ClassVar[int]
    WRITE_ERROR_FIELD_NUMBER: _ClassVar[int]
    CAMERAS_FIELD_NUMBER: _ClassVar[int]
    TAKE_FIELD_NUMBER: _ClassVar[int]
    CALIBRATION_NEEDS_FIELD_NUMBER: _ClassVar[int]
    RUN_ID_FIELD_NUMBER: _ClassVar[int]
    RECORDING_LEFT_S_FIELD_NUMBER: _ClassVar[int]
    ZONES_FIELD_NUMBER: _ClassVar[int]
    CALIBRATION_PROGRESS_FIELD_NUMBER: _ClassVar[int]
    protocol_version: int
    unix_time_ns: int
    calibrated: bool
    status: RigStatus
    frames: int
    people: int
    subscribers: int
    write_error: str
    cameras: _containers.RepeatedCompositeFieldContainer[CameraStatus]
    take: str
    calibration_needs: str
    run_id: str
    recording_left_s: float
    zones: _containers.RepeatedCompositeFieldContainer[Zone]
    calibration_progress: float
    def __init__(self, protocol_version: _Optional[int] = ..., unix_time_ns: _Optional[int] = ..., calibrated: bool = ..., status: _Optional[_Union[RigStatus, str]] = ..., frames: _Optional[int] = ..., people: _Optional[int] = ..., subscribers: _Optional[int] = ..., write_error: _Optional[str] = ..., cameras: _Optional[_Iterable[_Union[CameraStatus, _Mapping]]] = ..., take: _Optional[str] = ..., calibration_needs: _Optional[str] = ..., run_id: _Optional[str] = ..., recording_left_s: _Optional[float] = ..., zones: _Optional[_Iterable[_Union[Zone, _Mapping]]] = ..., calibration_progress: _Optional[float] = ...) -> None: ...

class CameraStatus(_message.Message):
    __slots__ = ("name", "connected", "frame_rate", "latency_s", "delay_s", "clock_error_s", "temperature_c", "network", "backend", "calibration", "pictures", "found_share", "shared_s", "unvisited")
    NAME_FIELD_NUMBER: _ClassVar[int]
    CONNECTED_FIELD_NUMBER: _ClassVar[int]
    FRAME_RATE_FIELD_NUMBER: _ClassVar[int]
    LATENCY_S_FIELD_NUMBER: _ClassVar[int]
    DELAY_S_FIELD_NUMBER: _ClassVar[int]
    CLOCK_ERROR_S_FIELD_NUMBER: _ClassVar[int]
    TEMPERATURE_C_FIELD_NUMBER: _ClassVar[int]
    NETWORK_FIELD_NUMBER: _ClassVar[int]
    BACKEND_FIELD_NUMBER: _ClassVar[int]
    CALIBRATION_FIELD_NUMBER: _ClassVar[int]
    PICTURES_FIELD_NUMBER: _ClassVar[int]
    FOUND_SHARE_FIELD_NUMBER: _ClassVar[int]
    SHARED_S_FIELD_NUMBER: _ClassVar[int]
    UNVISITED_FIELD_NUMBER: _ClassVar[int]
    name: str
    connected: bool
    frame_rate: float
    latency_s: float
    delay_s: float
    clock_error_s: float
    temperature_c: float
    network: str
    backend: str
    calibration: str
    pictures: bool
    found_share: float
    shared_s: float
    unvisited: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, name: _Optional[str] = ..., connected: bool = ..., frame_rate: _Optional[float] = ..., latency_s: _Optional[float] = ..., delay_s: _Optional[float] = ..., clock_error_s: _Optional[float] = ..., temperature_c: _Optional[float] = ..., network: _Optional[str] = ..., backend: _Optional[str] = ..., calibration: _Optional[str] = ..., pictures: bool = ..., found_share: _Optional[float] = ..., shared_s: _Optional[float] = ..., unvisited: _Optional[_Iterable[str]] = ...) -> None: ...

class SubscribeRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class FollowRequest(_message.Message):
    __slots__ = ("max_age_s",)
    MAX_AGE_S_FIELD_NUMBER: _ClassVar[int]
    max_age_s: float
    def __init__(self, max_age_s: _Optional[float] = ...) -> None: ...

class Scene(_message.Message):
    __slots__ = ("frame", "time", "unix_time_ns", "status", "cameras", "joint_names", "people", "occupancy", "reason", "run_id", "skipped", "age_s", "held_s", "zones", "events")
    FRAME_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    UNIX_TIME_NS_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    CAMERAS_FIELD_NUMBER: _ClassVar[int]
    JOINT_NAMES_FIELD_NUMBER: _ClassVar[int]
    PEOPLE_FIELD_NUMBER: _ClassVar[int]
    OCCUPANCY_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    RUN_ID_FIELD_NUMBER: _ClassVar[int]
    SKIPPED_FIELD_NUMBER: _ClassVar[int]
    AGE_S_FIELD_NUMBER: _ClassVar[int]
    HELD_S_FIELD_NUMBER: _ClassVar[int]
    ZONES_FIELD_NUMBER: _ClassVar[int]
    EVENTS_FIELD_NUMBER: _ClassVar[int]
    frame: int
    time: float
    unix_time_ns: int
    status: RigStatus
    cameras: _containers.RepeatedScalarFieldContainer[str]
    joint_names: _containers.RepeatedScalarFieldContainer[str]
    people: _containers.RepeatedCompositeFieldContainer[Person]
    occupancy: Occupancy
    reason: str
    run_id: str
    skipped: int
    age_s: float
    held_s: float
    zones: _containers.RepeatedCompositeFieldContainer[Zone]
    events: _containers.RepeatedCompositeFieldContainer[ZoneEvent]
    def __init__(self, frame: _Optional[int] = ..., time: _Optional[float] = ..., unix_time_ns: _Optional[int] = ..., status: _Optional[_Union[RigStatus, str]] = ..., cameras: _Optional[_Iterable[str]] = ..., joint_names: _Optional[_Iterable[str]] = ..., people: _Optional[_Iterable[_Union[Person, _Mapping]]] = ..., occupancy: _Optional[_Union[Occupancy, _Mapping]] = ..., reason: _Optional[str] = ..., run_id: _Optional[str] = ..., skipped: _Optional[int] = ..., age_s: _Optional[float] = ..., held_s: _Optional[float] = ..., zones: _Optional[_Iterable[_Union[Zone, _Mapping]]] = ..., events: _Optional[_Iterable[_Union[ZoneEvent, _Mapping]]] = ...) -> None: ...

class Zone(_message.Message):
    __slots__ = ("name", "state", "people", "corners")
    NAME_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    PEOPLE_FIELD_NUMBER: _ClassVar[int]
    CORNERS_FIELD_NUMBER: _ClassVar[int]
    name: str
    state: str
    people: _containers.RepeatedScalarFieldContainer[int]
    corners: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, name: _Optional[str] = ..., state: _Optional[str] = ..., people: _Optional[_Iterable[int]] = ..., corners: _Optional[_Iterable[float]] = ...) -> None: ...

class ZoneEvent(_message.Message):
    __slots__ = ("time", "zone", "kind", "person")
    TIME_FIELD_NUMBER: _ClassVar[int]
    ZONE_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    PERSON_FIELD_NUMBER: _ClassVar[int]
    time: float
    zone: str
    kind: str
    person: int
    def __init__(self, time: _Optional[float] = ..., zone: _Optional[str] = ..., kind: _Optional[str] = ..., person: _Optional[int] = ...) -> None: ...

class Occupancy(_message.Message):
    __slots__ = ("origin", "shape", "voxel_m", "parts", "block", "unknown")
    ORIGIN_FIELD_NUMBER: _ClassVar[int]
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    VOXEL_M_FIELD_NUMBER: _ClassVar[int]
    PARTS_FIELD_NUMBER: _ClassVar[int]
    BLOCK_FIELD_NUMBER: _ClassVar[int]
    UNKNOWN_FIELD_NUMBER: _ClassVar[int]
    origin: _containers.RepeatedScalarFieldContainer[float]
    shape: _containers.RepeatedScalarFieldContainer[int]
    voxel_m: float
    parts: _containers.RepeatedCompositeFieldContainer[Part]
    block: int
    unknown: bytes
    def __init__(self, origin: _Optional[_Iterable[float]] = ..., shape: _Optional[_Iterable[int]] = ..., voxel_m: _Optional[float] = ..., parts: _Optional[_Iterable[_Union[Part, _Mapping]]] = ..., block: _Optional[int] = ..., unknown: _Optional[bytes] = ...) -> None: ...

class Part(_message.Message):
    __slots__ = ("person", "cubes")
    PERSON_FIELD_NUMBER: _ClassVar[int]
    CUBES_FIELD_NUMBER: _ClassVar[int]
    person: int
    cubes: bytes
    def __init__(self, person: _Optional[int] = ..., cubes: _Optional[bytes] = ...) -> None: ...

class Person(_message.Message):
    __slots__ = ("id", "joints", "raw_joints", "predicted", "colours", "head", "capsules", "position", "velocity", "heading", "uncertainty", "body", "fingers", "raw_fingers")
    ID_FIELD_NUMBER: _ClassVar[int]
    JOINTS_FIELD_NUMBER: _ClassVar[int]
    RAW_JOINTS_FIELD_NUMBER: _ClassVar[int]
    PREDICTED_FIELD_NUMBER: _ClassVar[int]
    COLOURS_FIELD_NUMBER: _ClassVar[int]
    HEAD_FIELD_NUMBER: _ClassVar[int]
    CAPSULES_FIELD_NUMBER: _ClassVar[int]
    POSITION_FIELD_NUMBER: _ClassVar[int]
    VELOCITY_FIELD_NUMBER: _ClassVar[int]
    HEADING_FIELD_NUMBER: _ClassVar[int]
    UNCERTAINTY_FIELD_NUMBER: _ClassVar[int]
    BODY_FIELD_NUMBER: _ClassVar[int]
    FINGERS_FIELD_NUMBER: _ClassVar[int]
    RAW_FINGERS_FIELD_NUMBER: _ClassVar[int]
    id: int
    joints: _containers.RepeatedScalarFieldContainer[float]
    raw_joints: _containers.RepeatedScalarFieldContainer[float]
    predicted: _containers.RepeatedScalarFieldContainer[int]
    colours: _containers.RepeatedScalarFieldContainer[float]
    head: _containers.RepeatedScalarFieldContainer[float]
    capsules: _containers.RepeatedScalarFieldContainer[float]
    position: _containers.RepeatedScalarFieldContainer[float]
    velocity: _containers.RepeatedScalarFieldContainer[float]
    heading: float
    uncertainty: _containers.RepeatedScalarFieldContainer[float]
    body: _containers.RepeatedScalarFieldContainer[float]
    fingers: _containers.RepeatedScalarFieldContainer[float]
    raw_fingers: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, id: _Optional[int] = ..., joints: _Optional[_Iterable[float]] = ..., raw_joints: _Optional[_Iterable[float]] = ..., predicted: _Optional[_Iterable[int]] = ..., colours: _Optional[_Iterable[float]] = ..., head: _Optional[_Iterable[float]] = ..., capsules: _Optional[_Iterable[float]] = ..., position: _Optional[_Iterable[float]] = ..., velocity: _Optional[_Iterable[float]] = ..., heading: _Optional[float] = ..., uncertainty: _Optional[_Iterable[float]] = ..., body: _Optional[_Iterable[float]] = ..., fingers: _Optional[_Iterable[float]] = ..., raw_fingers: _Optional[_Iterable[float]] = ...) -> None: ...
