"""Figures, held against their targets, and plots."""

import math
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, SupportsFloat

PICTURES = Path(__file__).resolve().parents[1] / "docs" / "pictures"


class Figure(NamedTuple):
    name: str
    value: float
    target: str
    held: bool


@dataclass
class Report:
    lines: list[Figure | str] = field(default_factory=list)

    @property
    def missed(self) -> int:
        return sum(isinstance(line, Figure) and not line.held for line in self.lines)

    def figure(
        self, name: str, value: SupportsFloat, *, least: float = -math.inf, most: float = math.inf
    ) -> None:
        bounds = {"at least": least, "at most": most}
        target = " and ".join(f"{word} {bound:g}" for word, bound in bounds.items() if math.isfinite(bound))
        self.lines.append(figure := Figure(name, float(value), target, least <= float(value) <= most))
        verdict = f" ({target}: {'ok' if figure.held else 'MISSED'})" if target else ""
        print(f"{name}{verdict}: {figure.value:.4g}", flush=True)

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
