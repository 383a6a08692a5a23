"""Plots of joint angles, each a small SVG of its own, so that a row of them wraps on a phone."""

import math
from collections.abc import Iterable, Sequence
from html import escape
from typing import NamedTuple

import numpy as np

from steadypose.outputs.markup import FAINT, tag
from steadypose_common.arrays import Floats

WIDTH = 150
HEIGHT = 130
MARGIN = 32
"""This is the room for a plot's scale."""


class Curve(NamedTuple):
    degrees: Floats
    """They are evenly spaced across the plot, and NaN where unknown."""
    colour: str
    spread: Floats | None = None
    is_dashed: bool = False
    mark: float | None = None
    """A dashed upright line stands at this share of the width."""


def plots(parts: Iterable[str]) -> str:
    return tag("div", "".join(parts), **{"class": "plots"})


def plot(title: str, curves: Sequence[Curve], labels: Sequence[str] = ("0%", "50%", "100%")) -> str:
    bands = [
        it.degrees + np.outer([-1, 1], np.nan_to_num(0 if it.spread is None else it.spread)) for it in curves
    ]
    values = np.nan_to_num(np.concatenate([[0], *(it.ravel() for it in bands)]))
    tick = 10 * math.ceil(max(np.ptp(values), 1) / 50)
    low, high = tick * math.floor(values.min() / tick), tick * (math.floor(values.max() / tick) + 1)

    def y(degrees: float) -> float:
        return HEIGHT * (high - degrees) / (high - low)

    def points(degrees: Floats) -> list[str]:
        places = zip(np.linspace(0, WIDTH, len(degrees)), degrees, strict=True)
        return [f"{x:.1f},{y(it):.1f}" if np.isfinite(it) else "" for x, it in places]

    marks = [tag("text", escape(title), y=-9)]
    for level in range(low, high + 1, tick):
        marks.append(tag("path", d=f"M0 {y(level):.1f}H{WIDTH}", stroke=FAINT if level else "#99a"))
        marks.append(tag("text", str(level), x=-4, y=y(level) + 4, text_anchor="end"))
    for place, (label, anchor) in enumerate(zip(labels, ("start", "middle", "end"), strict=True)):
        marks.append(tag("text", label, x=WIDTH * place / 2, y=HEIGHT + 15, text_anchor=anchor))
    for curve, (lower, upper) in zip(curves, bands, strict=True):
        if (upper > lower).any():
            marks.append(
                tag(
                    "polygon",
                    points=" ".join(points(lower) + points(upper)[::-1]),
                    fill=curve.colour,
                    opacity=0.2,
                )
            )
        if curve.mark is not None:
            marks.append(
                tag(
                    "path", d=f"M{WIDTH * curve.mark:.1f} 0V{HEIGHT}", stroke=curve.colour, stroke_dasharray=3
                )
            )
        looks = f"fill:none;stroke:{curve.colour};stroke-width:1.5;stroke-dasharray:{3 * curve.is_dashed}"
        stretches = " ".join(it or "|" for it in points(curve.degrees)).split("|")
        marks += [tag("polyline", points=it.strip(), style=looks) for it in stretches if it.strip()]
    return tag("svg", "".join(marks), viewBox=f"{-MARGIN} -24 {WIDTH + MARGIN + 4} {HEIGHT + 44}")
