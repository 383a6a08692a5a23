"""Figures, held against their goals and limits, and plots."""

import math
import statistics
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, SupportsFloat

PICTURES = Path(__file__).resolve().parents[1] / "docs" / "pictures"


class Figure(NamedTuple):
    name: str
    value: float
    goal: str
    is_reached: bool
    limit: str
    """This is empty where the goal is the limit."""
    is_within_limit: bool

    @property
    def verdict(self) -> str:
        if not self.is_within_limit:
            return "FAILED"
        return "ok" if self.is_reached else "not reached yet"


@dataclass
class Report:
    lines: list[Figure | str] = field(default_factory=list)
    limits: Mapping[str, float] = field(default_factory=dict)
    """These are the benchmark's `limits_of`."""
    _heading: str = ""

    @property
    def missed(self) -> int:
        """The goals that are not reached."""
        return sum(isinstance(it, Figure) and not it.is_reached for it in self.lines)

    @property
    def failed(self) -> int:
        """The figures that are beyond their limits."""
        return sum(isinstance(it, Figure) and not it.is_within_limit for it in self.lines)

    def figure(
        self, name: str, value: SupportsFloat, *, least: float = -math.inf, most: float = math.inf
    ) -> None:
        """`least` and `most` are the goal. A name that is indented stands under the last one that is not."""
        is_indented, value, bounds = name.startswith(" "), float(value), {"at least": least, "at most": most}
        self._heading = self._heading if is_indented else name
        limit = self.limits.get(f"{self._heading} / {name.strip()}" if is_indented else name)
        low, high = (least, most) if limit is None else (min(least, limit), max(most, limit))
        goal = " and ".join(f"{word} {bound:g}" for word, bound in bounds.items() if math.isfinite(bound))
        stated = "" if limit is None else f"{limit:g}"
        self.lines.append(
            figure := Figure(name, value, goal, least <= value <= most, stated, low <= value <= high)
        )
        print(f"{name}{f' ({goal}: {figure.verdict})' * bool(goal)}: {value:.4g}", flush=True)

    def table(self, titles: list[str], rows: list[list[str]]) -> None:
        for row in (titles, ["---"] * len(titles), *rows):
            self.note("|", " | ".join(row), "|")

    def note(self, *words: str) -> None:
        """A line of Markdown."""
        self.lines.append(" ".join(words))
        print(*words, flush=True)


def seconds(work: Callable[[], object], repeats: int) -> float:
    """The median, after a first run that is not timed."""

    def once() -> float:
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    work()
    return statistics.median(once() for _ in range(repeats))


@contextmanager
def picture(name: str, columns: int = 1) -> Iterator[list[Any]]:
    """Panels to draw on, which then become `docs/pictures/NAME.png`."""
    from matplotlib.figure import Figure as Plot

    figure = Plot(figsize=(5 * columns, 3.4), layout="constrained")
    panels = list(figure.subplots(1, columns, squeeze=False)[0])
    yield panels
    for panel in panels:
        panel.grid(alpha=0.3)
        panel.spines[["top", "right"]].set_visible(False)
    PICTURES.mkdir(exist_ok=True)
    figure.savefig(PICTURES / f"{name}.png", dpi=100)
    print(f"Plotted {PICTURES / name}.png")
