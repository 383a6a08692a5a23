"""Walking and running, in which each stride is a repetition."""

import math

from steadypose.outputs.gait.strides import HEEL_STRIKE, TOE_OFF, Stride, find_gait
from steadypose.outputs.tasks.movement import EVENT_S, Movement, Repetition, Value, duration


def strides(movement: Movement) -> list[Repetition] | str:
    """Where there is none, it says why."""
    gait = find_gait(movement.walk, movement.leg_m)
    return [_measured(movement, it) for it in gait.strides] or gait.why_none


def _measured(movement: Movement, stride: Stride) -> Repetition:
    side, start, end = stride.side, stride.start, stride.start + stride.duration
    toe_off, time_share = (
        start + stride.stance_share * stride.duration,
        math.sqrt(2) * EVENT_S / stride.duration,
    )
    length = movement.length("stride_length", stride.length, side)
    speed_share = math.hypot(length.uncertainty / length.value, time_share)
    values = [
        length,
        duration("stride_time", start, end, side),
        Value("speed", side, "m/s", stride.speed, speed_share * stride.speed),
        Value("cadence", side, "steps/min", 120 / stride.duration, time_share * 120 / stride.duration),
        Value("stance_share", side, "%", 100 * stride.stance_share, 100 * time_share),
        duration("stance_time", start, toe_off, side),
        movement.length("step_length", stride.step_length, side),
        duration("step_time", end - stride.step_duration, end, side),
        movement.length("step_width", stride.width, side),
        movement.mass_travel(start, end)._replace(side=side),
        *movement.extremes(start, end, side),
    ]
    if toe_off < (other_strike := end - stride.step_duration):
        values.append(duration("flight_time", toe_off, other_strike, side))
    return Repetition(side, {HEEL_STRIKE: start, TOE_OFF: toe_off, f"next_{HEEL_STRIKE}": end}, values)
