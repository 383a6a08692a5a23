"""`--help` with commands and options under headings, so that a new user sees first what most takes need."""

from collections.abc import Mapping
from typing import Any

from typer.core import TyperCommand, TyperGroup

COMMANDS = {
    "From videos": "demo sample process study",
    "Use the results": "preview report view export",
    "Run live": "cameras host status take simulate",
    "Feed other programs": "subscribe vmc osc ros2",
    "Calibrate a fixed rig": "calibrate intrinsics board rig",
}
OPTIONS = {
    "Most takes need only these": "takes out height overwrite",
    "What to capture": "start end hands heads fast cutoff",
    "Scale and axes, when the take calibrates itself": "distance axes floor",
    "With a calibration of your own": "calibration unit up map repair trust_calibration",
    "Unusual inputs": "fps sync pattern size skeleton",
    "Networks": "network models every_frame head_model",
    "Silhouettes and the motion model": "shape background masks voxel space motion motion_model",
}


def _write(formatter: Any, rows: Mapping[str, tuple[str, str]], groups: Mapping[str, str], rest: str) -> None:
    """Rows that no group names come last, under the heading `rest`."""
    left = dict(rows)
    for heading, names in [*groups.items(), (rest, "")]:
        with formatter.section(heading):
            formatter.write_dl([left.pop(it) for it in names.split() or list(left) if it in left])


class GroupedCommands(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        rows = {name: (name, it.get_short_help_str(limit=200)) for name, it in self.commands.items()}
        _write(formatter, rows, COMMANDS, "Install, secure and train")


class GroupedOptions(TyperCommand):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        rows = {it.name or "": row for it in self.get_params(ctx) if (row := it.get_help_record(ctx))}
        _write(formatter, rows, OPTIONS, "Other options")
