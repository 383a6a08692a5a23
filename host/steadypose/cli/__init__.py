"""The `steadypose` command."""

import typer

from steadypose.cli.commands import (
    calibrating,
    feeds,
    installing,
    keys,
    live,
    outputs,
    results,
    rig,
    training,
)
from steadypose.cli.help import GroupedCommands
from steadypose_common.errors import InputError, exit_on_bad_input
from steadypose_common.processes import prepare_command

app = typer.Typer(
    help="Markerless 3D motion capture of several people from ordinary cameras.",
    cls=GroupedCommands,
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    context_settings={"max_content_width": 120},
    pretty_exceptions_enable=False,
)
for group in (results, outputs, live, feeds, calibrating, installing):
    app.add_typer(group.app)
app.add_typer(rig.app, name="rig")
app.add_typer(live.takes, name="take")
app.add_typer(training.app, name="train")
app.add_typer(keys.app, name="keys")


def main() -> None:
    prepare_command()
    with exit_on_bad_input():
        try:
            app(prog_name="steadypose")
        except ModuleNotFoundError as error:
            raise InputError(
                f"this command needs {error.name}, which a light install lacks: "
                "install steadypose again without --no-deps"
            ) from None
