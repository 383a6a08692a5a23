"""The records that kernels work on, and the one joint order that they use for every skeleton."""

from typing import Annotated

import numpy as np

from steadypose.formats.keypoint_layouts import BONES_M
from steadypose.kernels.records import Record, Rows
from steadypose_common.arrays import Floats
from steadypose_proto.skeletons import FEET, FLANKS, GIRDLES, LIMBS, Skeleton

_TWINS = ["shoulder", "elbow", "wrist", "hip", "knee", "ankle", "heel", "big_toe", "small_toe", "eye", "ear"]
LAYOUT = Skeleton(
    "internal",
    (*(f"{side}_{name}" for name in _TWINS for side in ("left", "right")), "nose", "neck", "pelvis", "head"),
)
"""Limb joints come first, and the twin of joint `j` is `j ^ 1`. Absent joints simply have no weight."""
NAMED_JOINTS = len(LAYOUT)
JOINTS = 28
"""This is padded to whole vector registers."""
ARMS_END = 6
LIMBS_END = 12
FEET_END = 18
TWINS_END = 22
BONES = np.array(LAYOUT.pairs(GIRDLES + FLANKS + LIMBS + FEET))
BONE_COUNT = len(BONES)
TORSO_BONES = len(GIRDLES + FLANKS)
ADULT_BONES_M = np.array([BONES_M[bone] for bone in GIRDLES + FLANKS + LIMBS])
"""These are typical lengths of the first `BONES`: girdles, flanks, arms and legs."""
ADULT_M = 1.7
"""An adult with those bones is this tall."""
MAX_VIEWS = 32
"""More views than this add nothing to one person."""

NOBODY = -1
"""This stands in place of a row number for an unmatched detection."""
UNUSABLE = -2
"""This does so for a detection with too few joints to be matched."""
UPPER = 1
LOWER = 2
"""These two bits say in which half of a body a view has left and right exchanged."""

Vectors = Annotated[Floats, 3, JOINTS]
"""This holds a 3-vector for each joint. Joints run along the last axis, so loops over them use vector
instructions.
"""
Matrices = Annotated[Floats, 6, JOINTS]
"""This holds a symmetric 3x3 matrix for each joint."""
Scalars = Annotated[Floats, JOINTS]
Point = Annotated[Floats, 3]
Colours = Annotated[Floats, 3, 2]
"""This holds the RGB of the upper and lower clothing, NaN where unknown."""


class CameraRow(Record):
    centre: Point
    world_from_camera: Annotated[Floats, 3, 3]
    focal: Annotated[Floats, 2]
    principal: Annotated[Floats, 2]
    skew: float
    numerator: Annotated[Floats, 4]
    denominator: Annotated[Floats, 3]
    tangential: Annotated[Floats, 2]
    distorted: int
    fisheye: int
    mirrored: int
    size_px: Annotated[Floats, 2]
    edges: Annotated[Floats, 3, 4]  # inward normals of the field of view, in camera axes
    first: int  # this step's detections are the rows from first to end; none without a view
    end: int
    present: int  # whether it gave a view in this step
    trusted: int  # if not, its detections are matched to people, but not triangulated
    vetoes: int  # whether seeing nobody at a place counts against a new person there
    delay: float  # seconds by which its capture times are late
    tolerance: float  # radians by which a sound calibration may be off


class Detection(Record):
    """One person in one view."""

    direction: Vectors  # unit rays in the world
    weight: Scalars  # the squared score; 0 for a joint that was not found
    robust_weight: Scalars  # of each ray in the last round of triangulation, in 1/m^2
    origin: Point
    axis: Point  # unit ray to the middle of the limb joints
    colours: Colours
    pixel: float  # radians that one pixel spans
    tolerance: float  # as its camera's
    time_offset: float  # true capture time less the step's time
    confident: int  # whether its scores are high enough to start a track
    trusted: int  # as its camera's
    camera: int
    track: int  # a row of the tracks, NOBODY or UNUSABLE
    mirrored: int  # the halves of the body whose left and right have been exchanged
    disagreement: float  # mean metres from its limb rays to their triangulated joints
    mismatch: float  # metres, to the nearest track that could still take it
    candidate: int  # that track; or, for an unmatched detection, its best partner
    candidate_mirrored: int
    support: float  # for the person that it and that partner would make


class Track(Record):
    """One person over time. Recordings of format 2 store these rows, so a field must keep its name."""

    position: Vectors
    velocity: Vectors
    variance: Vectors  # along any one axis: of position, of position with velocity, and of velocity
    raw: Vectors  # this step's triangulation
    information: Matrices  # its inverse covariance
    gradient: Vectors  # the right-hand side of its normal equations
    ray_count: Scalars  # how many views saw each joint
    known: Scalars  # 1 where the position means something, else 0
    unseen: Scalars  # seconds since any view saw the joint
    fitted: Vectors  # the filter's estimate, during its update
    covariance: Matrices  # of that estimate
    length: Annotated[Floats, BONE_COUNT]
    length_weight: Annotated[Floats, BONE_COUNT]
    centre: Point  # of the known limb joints
    mean_velocity: Point  # of the same
    gate: float  # the largest mismatch, in metres, of a detection that can be this person
    colours: Colours
    colour_weight: Annotated[Floats, 2]
    views: Annotated[Rows, MAX_VIEWS]  # rows of this step's detections
    view_count: int
    last_camera: int  # that gave it a detection in this step
    last_monitored: int  # the same, as the monitor goes through the cameras
    side_credit: Annotated[Floats, 2]  # seconds of agreement on left and right, above and below
    exchanged: int  # whether this step exchanged its left and right
    reflection_s: float  # evidence that it is someone's image in a mirror
    evidence: float  # that this is a person; it is reported from 1 on
    born: float
    confirmed: float  # when two cameras last saw it
    last_confirmed: Annotated[Floats, 2, 3]  # its centre and mean velocity at that time
    id: int  # 0 until it is first reported
    reported: int
    ended: int
    unlike_s: float  # for how long all its views have shown other clothes than its own
