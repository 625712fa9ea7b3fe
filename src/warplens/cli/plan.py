"""`warplens plan`."""

import json
from typing import Annotated

import typer

from warplens.cli.lookup import ChipOption, start_quickly
from warplens.cli.options import MetricsOption, SectionOption, SetOption


def plan(
    chip_name: ChipOption = None,
    set_name: SetOption = None,
    sections: SectionOption = None,
    metrics: MetricsOption = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the plan as JSON.")] = False,
) -> None:
    """Show the passes that a run with these metrics needs. Each takes a launch or a replay."""
    start_quickly()
    from warplens.metrics.chips import choose_chip, load_chip
    from warplens.metrics.passes import plan_passes
    from warplens.metrics.request import Request, resolve
    from warplens.report.catalogue import pass_contents, print_plan
    from warplens.report.terminal import make_console

    request = Request.of(set_name, sections or (), metrics or ())
    chip = load_chip(choose_chip(chip_name))
    resolved = resolve(request, chip)
    if resolved.unknown:
        raise resolved.unknown[0]
    planned = plan_passes(chip, resolved.counters)
    unavailable = resolved.unavailable | planned.unavailable
    if as_json:
        fields = {
            "chip": chip.name,
            "passes": len(planned.passes),
            "metrics_by_pass": pass_contents(planned),
            "unavailable": unavailable,
        }
        print(json.dumps(fields, indent=1))
    else:
        print_plan(make_console(), planned, unavailable)
