"""The goals that are not reached yet, each with the limit that guards against a regression meanwhile."""

from pathlib import Path

import tomli


def limits_of(benchmark: str) -> dict[str, float]:
    """By figure. An indented figure is named by the one that it stands under, a slash, and its own name."""
    tables = tomli.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
    limits: dict[str, float] = tables.get(benchmark, {})
    return limits
