"""The `warplens` command."""

import sys
from typing import Annotated

import typer

from warplens.cli import (
    demo,
    diff,
    doctor,
    explain,
    export,
    metrics,
    plan,
    report,
    roofline,
    run,
    sets,
    sql,
)
from warplens.errors import WarplensError

BAD_INPUT = 2

app = typer.Typer(
    help="Find which GPU kernels cost the time, with real hardware counters.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command(context_settings={"allow_interspersed_args": False})(run.run)
app.command()(report.report)
app.command()(doctor.doctor)
app.command()(demo.demo)
app.command()(metrics.metrics)
app.command()(explain.explain)
app.command()(plan.plan)
app.command()(sets.sets)
app.command()(roofline.roofline)
app.command()(diff.diff)
app.command()(export.export)
app.command()(sql.sql)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"warplens {version('warplens')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    try:
        app(prog_name="warplens")
    except WarplensError as error:
        print(f"warplens: {error}", file=sys.stderr)
        sys.exit(BAD_INPUT)
