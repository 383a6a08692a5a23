"""What a run that is not all sound should say: the share, the cause, and the way out."""

from typing import Any

from steadypose.core.rig import ONE_SPOT_ONLY
from steadypose.core.scene import REASONS

_RECALIBRATE = "check that the calibration is of these cameras, under these names; or leave out --calibration"
WAYS_OUT = {
    "absent": "trim the recordings to the time that they share, or check that camera",
    "suspect": "see events.jsonl; film people who walk about, so that it can be repaired, or calibrate again",
    "undecided": _RECALIBRATE,
    "disagreement": _RECALIBRATE,
    "network": "film people larger, in more light and from more sides, or choose another --network",
    "unmatched": _RECALIBRATE,
    "duplicate": _RECALIBRATE,
    "shape": "give --skeleton if the keypoints have another layout, or calibrate again",
    "size": "correct --unit, or set the scale with `steadypose rig align`",
    "late": "free the host's processor and its network, or lower the frame rate",
    "sides": "check whether a camera mirrors its picture, or add a third camera",
}
_REFILM = "check that all clips are of the same take, and that no camera was carried about or zoomed"
WAYS_OUT_UNCALIBRATED = dict.fromkeys(("undecided", "disagreement", "unmatched", "duplicate"), _REFILM) | {
    "size": "give the main subject's --height"
}
"""These hold for a take that calibrated itself, which has no calibration to check or to describe."""
LESS_WORK = "use fewer cameras on each machine, or ask them for a smaller size, and close other programs"
WRONG = ("undecided", "disagreement", "unmatched", "duplicate", "shape")
"""For the other reasons, the people of the cameras in use are right."""
GOOD_HAND_PX = 80
"""The network finds fingers well in a hand that is so long."""
WORTH_MENDING = 0.1
"""If more than this share of a run is not sound, the user is also told the way out."""
HOPELESS = 0.9
"""A run cannot be right if this share of its frames with anyone in view is wrong."""
FEWEST_FRAMES = 10
"""A run with fewer such frames is not judged."""


def _cause(reasons: dict[str, int], summary: dict[str, Any]) -> str:
    reason = max(reasons, key=reasons.__getitem__)
    ways_out = WAYS_OUT | WAYS_OUT_UNCALIBRATED if "calibrated" in summary else WAYS_OUT
    if summary.get("one_spot") and "calibrated" not in summary and reason in WRONG:
        return f"{ONE_SPOT_ONLY}. To mend that, leave out --calibration"
    if summary.get("slow_devices"):
        return f"the devices could not keep up with their cameras. To mend that, {LESS_WORK}"
    return f"{REASONS[reason]}. To mend that, {ways_out[reason]}"


def complaint(summary: dict[str, Any]) -> str | None:
    """The share of the frames with anyone in view that are not sound, and why. It is None if all are."""
    reasons, frames = summary["frames_by_reason"], summary["frames_with_detections"]
    if not (unsound := sum(reasons.values())):
        return None
    start = f"{unsound} of the {frames} frames with people are not sound ({_percent(unsound / frames)})"
    commonest, *others = sorted(reasons, key=reasons.__getitem__, reverse=True)
    cause = _cause(reasons, summary) if unsound > WORTH_MENDING * frames else REASONS[commonest]
    return f"{start}: {cause}." + "".join(f" In {reasons[it]} of them, {REASONS[it]}." for it in others)


def is_mostly_sound(summary: dict[str, Any]) -> bool:
    return bool(2 * sum(summary["frames_by_reason"].values()) <= summary["frames_with_detections"])


def _percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.01 else "under 1%"


def refusal(summary: dict[str, Any]) -> str | None:
    reasons = {reason: count for reason, count in summary["frames_by_reason"].items() if reason in WRONG}
    frames, wrong = summary["frames_with_detections"], sum(reasons.values())
    judged = frames - summary["frames_by_reason"].get("suspect", 0)  # the cameras left may be too few to tell
    if frames < FEWEST_FRAMES or wrong < max(HOPELESS * judged, frames / 2):
        return None
    cause = _cause(reasons, summary)
    return f"the results cannot be right: {cause}. --trust-calibration gives them all the same"


def of_hands(summary: dict[str, Any]) -> str | None:
    """How often hands were seen and, if that is seldom, why."""
    if not (hands := summary.get("hands")):
        return None
    said = (
        f"Hands were seen in {hands['seen_share']:.0%} of their frames, and rest in a relaxed pose otherwise."
    )
    if hands["seen_share"] > 1 / 2:
        return said
    if hands["length_px"] < GOOD_HAND_PX:
        return (
            f"{said} The cameras are too far away: a hand is at most {hands['length_px']} pixels long in "
            f"two of them, and needs about {GOOD_HAND_PX}. Move them nearer, or film at a higher resolution."
        )
    return f"{said} Two cameras must see a hand at once, so place them on the side where the hands are."
