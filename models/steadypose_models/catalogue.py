"""Every outside file that steadypose uses, with its source, licence and checksum."""

from dataclasses import dataclass, replace
from pathlib import PurePosixPath


@dataclass(frozen=True)
class Wheel:
    """A maker's own Python package. It is downloaded for the files in it, and never installed."""

    requirement: str
    maker: str
    licence: str
    size_bytes: int
    sha256: str


@dataclass(frozen=True)
class Tarball:
    """A maker's own npm package. It is downloaded for the files in it, without Node."""

    name: str
    version: str
    maker: str
    licence: str
    size_bytes: int
    sha256: str

    @property
    def requirement(self) -> str:
        return f"{self.name}@{self.version}"


@dataclass(frozen=True)
class Network:
    """A TensorFlow Lite file in a package, and how to turn it into the ONNX graph that devices run."""

    name: str
    package: Wheel | Tarball
    member: str
    sha256: str
    input_range: tuple[float, float]
    """The values that the original takes for black and for white."""
    outputs: tuple[tuple[str, str], ...]
    """(name in ONNX, name in the original) of the outputs to keep. Other branches are cut off."""
    offset: int = 0
    """Where it begins in the `member`, if that is an archive of its own."""
    alone: tuple[str, int] | None = None
    """The address and size of the same file on its maker's server, for those who have no npm registry."""

    @property
    def file_name(self) -> str:
        return f"{self.name}.tflite" if self.offset else PurePosixPath(self.member).name

    @property
    def credit(self) -> str:
        return f"by {self.package.maker}, {self.package.licence}, from {self.package.requirement}"


MEDIAPIPE = Wheel(
    requirement="mediapipe==0.10.21",  # the last release that holds the models
    maker="Google",
    licence="Apache-2.0",
    size_bytes=35_622_638,
    sha256="05dc4a9e593655a79558d05d6227d31018c2537a4bd3362b51e230cf22aecfe3",
)
OBJECTRON = Tarball(
    name="@mediapipe/objectron",
    version="0.4.1675468480",
    maker="Google",
    licence="Apache-2.0",
    size_bytes=32_667_233,
    sha256="fc3e37b326b05e8f596099c90b3e0931b05a56cd3160b9ac450b621794bac94c",
)
POSE = Tarball(
    name="@mediapipe/pose",
    version="0.5.1675469404",
    maker="Google",
    licence="Apache-2.0",
    size_bytes=40_985_403,
    sha256="8bb349a7b3a3ba699df23be804ddd3b3eab810b50b15406894be257859388a84",
)
POSE2SIM = Wheel(
    requirement="pose2sim==0.10.49",
    maker="David Pagnon and the Pose2Sim contributors",
    licence="BSD-3-Clause",
    size_bytes=51_189_031,
    sha256="403e0dc4065898ba6a595e72a8970950310979253d60e24c2e00b16b36bf21e1",
)

BLAZEPOSE_DETECTOR = Network(
    name="blazepose-detector",
    package=MEDIAPIPE,
    member="mediapipe/modules/pose_detection/pose_detection.tflite",
    sha256="9ba9dd3d42efaaba86b4ff0122b06f29c4122e756b329d89dca1e297fd8f866c",
    input_range=(-1.0, 1.0),
    outputs=(("boxes", "Identity"), ("logits", "Identity_1")),
)
BLAZEPOSE_LANDMARKS = Network(
    name="blazepose-landmarks",
    package=MEDIAPIPE,
    member="mediapipe/modules/pose_landmark/pose_landmark_full.tflite",
    sha256="e9a5c5cb17f736fafd4c2ec1da3b3d331d6edbe8a0d32395855aeb2cdfd64b9f",
    input_range=(0.0, 1.0),
    outputs=(("landmarks", "Identity"), ("probability", "Identity_1"), ("heatmaps", "Identity_3")),
)
BLAZEPOSE_MASK = replace(
    BLAZEPOSE_LANDMARKS,
    name="blazepose-mask",
    outputs=(("probability", "Identity_1"), ("mask", "Identity_2")),
)
"""The same network with its branch for a person's silhouette, by which a height is measured."""
BLAZEPOSE_HEAVY = replace(
    BLAZEPOSE_LANDMARKS,
    name="blazepose-heavy",
    package=POSE,
    member="package/pose_landmark_heavy.tflite",
    alone=(
        "https://storage.googleapis.com/mediapipe-assets/pose_landmark_heavy.tflite?generation=1661875897944151",
        27_709_200,
    ),
    sha256="59e42d71bcd44cbdbabc419f0ff76686595fd265419566bd4009ef703ea8e1fe",
)
HAND_LANDMARKS = Network(
    name="hand-landmarks",
    package=MEDIAPIPE,
    member="mediapipe/modules/hand_landmark/hand_landmark_full.tflite",
    sha256="11c272b891e1a99ab034208e23937a8008388cf11ed2a9d776ed3d01d0ba00e3",
    input_range=(0.0, 1.0),
    outputs=(("landmarks", "Identity"), ("probability", "Identity_1")),
)
SSD = Network(
    name="ssd",
    package=OBJECTRON,
    member="package/objectron_solution_packed_assets.data",
    offset=184,
    alone=(
        "https://storage.googleapis.com/mediapipe-assets/object_detection_ssd_mobilenetv2_oidv4_fp16.tflite"
        "?generation=1661875879063676",
        9_987_728,
    ),
    sha256="d0a5255bf8c4f5a0bc4240741a76c41d5e939f7655078f945f50ab53a9375da6",
    input_range=(-1.0, 1.0),
    outputs=(("boxes", "raw_outputs/box_encodings"), ("logits", "raw_outputs/class_predictions")),
)
NETWORKS = (SSD, BLAZEPOSE_LANDMARKS)


HUB_REPOSITORY = "Tau-J/RTMPose"
"""RTMPose's author keeps OpenMMLab's exports here."""
HUB_REVISION = "cd4d7095f5cfc9cfc4f46289bee91ea4a1e1d9fd"
"""This commit fixes the content of each file."""


@dataclass(frozen=True)
class Export:
    """An ONNX file that takes float NCHW images, and how its maker prepares them."""

    name: str
    size: tuple[int, int]
    """These are the width and height, where the file leaves them open."""
    archive: str = ""
    """The zip in `HUB_REPOSITORY` that holds it."""
    sha256: str = ""
    """This is of the ONNX file in it. Its maker publishes none, so it is what unrelated projects have pinned
    alike.
    """
    rgb: bool = False
    mean: tuple[float, float, float] = (0.0, 0.0, 0.0)
    std: tuple[float, float, float] = (1.0, 1.0, 1.0)

    @property
    def credit(self) -> str:
        return f"by OpenMMLab, Apache-2.0, from {HUB_REPOSITORY} on the Hugging Face hub"


RTMO = Export(
    name="rtmo",
    size=(640, 640),
    archive="rtmo/onnx_sdk/rtmo-s_8xb32-600e_body7-640x640-dac2bf74_20231211.zip",
    sha256="d0703d40d19f3921da51ae725402d5fdae4d2478c7442072d3101bd396f370d8",
)
YOLOX = Export(
    name="yolox",
    size=(416, 416),
    archive="rtmposev1/onnx_sdk/yolox_tiny_8xb8-300e_humanart-6f3252f9.zip",
    sha256="ceb11c07298f95c50d7c5abeb906d03340c85f23aa79e3e66966e7fb6c307250",
)
RTMPOSE = Export(
    name="rtmpose",
    size=(192, 256),
    archive="rtmposev1/onnx_sdk/rtmpose-m_simcc-body7_pt-body7_420e-256x192-e48f03d0_20230504.zip",
    sha256="5c0a4bf67953e6d2ac43ce15e77dc9d5d354ae18430a47d2c5963a7bc5683e3c",
    rgb=True,
    mean=(123.675, 116.28, 103.53),
    std=(58.395, 57.12, 57.375),
)
RTMPOSE_FEET = replace(
    RTMPOSE,
    name="rtmpose-feet",
    archive="rtmposev1/onnx_sdk/rtmpose-m_simcc-body7_pt-body7-halpe26_700e-256x192-4d3e73dd_20230605.zip",
    sha256="26f3a19e61304a600dfb82d1001d41d24343b89fc70a33ffc84657e0b0bf2ecf",
)
ULTRALYTICS = Export("ultralytics", (640, 640), rgb=True, std=(255.0, 255.0, 255.0))
"""This is the user's own export, under its own licence."""

DETECTORS: dict[str, Network | Export] = {"ssd": SSD, "yolox": YOLOX, "face": BLAZEPOSE_DETECTOR}
LANDMARKS: dict[str, Network | Export] = {
    "blazepose": BLAZEPOSE_LANDMARKS,
    "blazepose-heavy": BLAZEPOSE_HEAVY,
    "rtmpose": RTMPOSE,
    "rtmpose-feet": RTMPOSE_FEET,
}
CHOICES: dict[str, tuple[Network | Export, ...]] = {
    "blazepose": NETWORKS,
    "blazepose-heavy": (SSD, BLAZEPOSE_HEAVY),
    "rtmo": (RTMO,),
    "rtmpose": (YOLOX, RTMPOSE),
    "rtmpose-feet": (YOLOX, RTMPOSE_FEET),
    "none": (),
}
"""What `--network` may name, besides an Ultralytics file."""
CHOICES_IN_WORDS = (
    f"one of {', '.join(CHOICES)}, "
    f"or one of {', '.join(DETECTORS)} joined by + to one of {', '.join(LANDMARKS)}"
)
CHOICES |= {f"{a}+{b}": (first, second) for a, first in DETECTORS.items() for b, second in LANDMARKS.items()}

FOOTAGE_FOLDERS = {"two-people": "Pose2Sim/Demo_MultiPerson", "one-person": "Pose2Sim/Demo_SinglePerson"}
"""Sample takes in `POSE2SIM`: four videos of 100 frames each, and a Qualisys calibration."""
