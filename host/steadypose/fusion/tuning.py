"""The tracker's thresholds. One set serves all cameras, networks and frame rates."""

# The noise of a 2D joint.
MIN_SCORE = 0.1
"""A joint with a lower score is treated as not found."""
MIN_LIMB_JOINTS = 4
"""A detection with fewer cannot be told from another person, and is not used."""
PIXEL_NOISE_PX = 1.0
"""This part of a joint's error grows with distance from the camera."""
BODY_NOISE_M = 0.015
"""The part that does not: views disagree on where in the flesh a joint lies."""
CROPPED = 1.7
"""The factor on a network's errors for a body whose legs it does not see."""
OUTLIER_SIGMAS = 2.0
"""A ray with a residual of so many standard deviations has half weight."""
FIRST_SCALE_M = 0.1
"""The same distance in the first round, where residuals are from the prediction."""
SPEED_ERROR_M_S = 1.0
"""A joint's velocity has this error. It adds noise to a view that was captured at another time."""
FARTHEST_JOINT_M = 2.0
"""Rays that meet farther from a body's centre are nearly parallel, and one of them is wrong."""

# Matching.
GATE_M = 0.25
"""Mean ray-to-joint distance within which a detection can belong to a well-known track."""
MAX_GATE_M = 0.6
"""The same for a track that is new or has been hidden."""
FAR_JOINT_M = 0.7
"""Residuals are capped at this, so that one outlier cannot spoil a match."""
BODY_RADIUS_M = 1.3
"""A detection whose axis passes farther from a track's centre is not compared joint by joint."""
MIRROR_PENALTY_M = 0.02
"""Exchanging left and right must fit this much better, so that noise does not decide."""
STALE_SIDES_M_S = 1.0
"""They must fit this much better again for each second in which the limbs were unseen."""
BROADEST_SHOULDERS_M = 0.6
"""Nobody's shoulders are farther apart."""
BROADEST_HIPS_M = 0.45
"""Nobody's hips are farther apart."""
CLEAR_TWIST_M = 0.1
"""Hips and shoulders that run against each other by this much are not merely noisy."""
SIDE_CREDIT_S = 0.3
"""For this long a track keeps its left and right against a majority of views that disagree."""
COLOUR_PENALTY_M = 0.1
"""Wholly different clothes add this to a mismatch."""
BRIGHTNESS_WEIGHT = 0.5
"""Shade and exposure change how bright clothes look far more than they change their hue."""
SAME_COLOUR = 30.0
"""Light and white balance explain this distance in RGB."""
OTHER_COLOUR = 100.0
"""RGB distance from which clothes are surely different."""
UNLIKE_COLOUR = 65.0
"""RGB distance from which clothes are another person's, if all views agree on that."""
OUTLIER_VIEW_M = 0.2
"""A view this far from the other views' consensus shows someone else, or two people merged."""

# Births and deaths.
CONFIDENT_SCORE = 0.4
"""Typical limb score below which a detection may join a person, but not start one."""
PAIR_GAP_M = 0.08
"""Mean distance between two views' rays within which they may show one new person."""
CLOSE_GAP_M = 0.05
"""The same, for a person whom other cameras should see and do not."""
JOIN_M = 0.15
"""A further view supports a newcomer's pair of views if it is within this mismatch."""
SMALLEST_BODY = 0.45
"""A toddler has this size against a typical adult."""
LARGEST_BODY = 1.45
"""A basketball player has this size."""
DUPLICATE_M = 0.25
"""Two tracks whose limb joints are this close on average are one person."""
HIDING_RADIUS_M = 0.4
"""A camera that sees someone this close to its line of sight to a person may have them occluded."""
REPORT_UNSEEN_S = 0.1
"""A person whom no camera sees is reported, as predicted, for this long."""
REPORT_ONE_VIEW_S = 0.5
"""Someone whom one camera still sees is reported for this long, since only their depth can drift."""
HOLD_S = 1.0
"""A track that two cameras have not seen for this long ends. Its identity is remembered."""
FORGET_JOINT_S = 1.0
"""A joint that no camera has seen for this long is unknown."""

# Smoothing.
CALM_ACCELERATION = 0.3
"""This is the spectral density, in m^2/s^3, of the acceleration of a joint at rest."""
AGILITY = 3.0
"""Each m^2/s^2 of speed adds this to that density, in 1/s, so that fast limbs do not lag."""
INNOVATION_GAIN = 0.2
"""Share of a squared innovation that is added to a joint's variance, when several cameras saw it."""
MOST_CORRECTION_M_S = 8.0
"""No limb strays faster than this from its predicted path."""
SETTLE_S = 0.2
"""Time constant with which a limb's own motion is expected to die down."""
NEW_SPEED_M_S = 1.5
"""This is the standard deviation of a new joint's velocity."""
BONE_SLACK_M = 0.005
"""How much a limb's length may vary."""
TORSO_SLACK_M = 0.015
"""A length across the torso, which bends and shrugs, has this slack."""
BONE_MEMORY = 300.0
"""A bone's length is the mean of so many good measurements."""
COLOUR_MEMORY = 100.0
"""A person's colours are the mean of so many detections."""

# How far off a sound calibration is.
SOUND_AIM_DEG = 0.15
"""The aim of a sound camera has this standard deviation."""
SOUND_ROLL_DEG = 0.22
"""Its roll has this one."""
SOUND_PX = 1.2
"""So many pixels come on top of both."""
DELAY_TOLERANCE_S = 0.005
"""A sound camera's capture times may be this far off, by its exposure and a rolling shutter."""
