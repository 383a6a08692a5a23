"""Writes a benchmark's figures into its page in `docs/benchmarks/`. The prose around them stays."""

import itertools
import os
import platform
import re
from pathlib import Path

from benchmarks.report import PICTURES, Figure, Report

PAGES = PICTURES.parent / "benchmarks"


def write_section(name: str, report: Report) -> None:
    blocks = [f"Measured on {_machine()}."]
    for are_figures, lines in itertools.groupby(report.lines, lambda line: isinstance(line, Figure)):
        rows = [_row(line) if isinstance(line, Figure) else line for line in lines]
        blocks.append(
            "\n".join(
                ["| figure | value | goal | limit until then |", "|---|---|---|---|"] * are_figures + rows
            ).strip()
        )
    start, end = f"<!-- {name} -->", f"<!-- end of {name} -->"
    page = PAGES / f"{name}.md"
    before, _, rest = page.read_text(encoding="utf-8").partition(start)
    page.write_text("\n\n".join([before + start, *blocks, end + rest.partition(end)[2]]), encoding="utf-8")


def _row(figure: Figure) -> str:
    goal = figure.goal + f": **{figure.verdict}**" * (not figure.is_reached)
    return f"| {figure.name.strip()} | {figure.value:.4g} | {goal} | {figure.limit} |"


def _machine() -> str:
    about = Path("/proc/cpuinfo").read_text() if Path("/proc/cpuinfo").exists() else ""
    model = re.search(r"model name\s*: (.*)", about)
    vectors = next((f" with {it.upper()}" for it in ("avx512f", "avx2") if it in about), "")
    return f"{os.cpu_count()} cores of {model[1] if model else platform.machine()}{vectors}"
