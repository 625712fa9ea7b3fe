"""Options that several commands share."""

from typing import Annotated

import typer

SetOption = Annotated[
    str | None,
    typer.Option("--set", metavar="NAME", help="The set of metrics; 'none' only traces."),
]
SectionOption = Annotated[
    list[str] | None,
    typer.Option("--section", metavar="NAME", help="A section of metrics. Repeatable."),
]
MetricsOption = Annotated[
    list[str] | None,
    typer.Option(
        "--metrics", metavar="A,B,regex:R", help="Our names, or NVIDIA's full or base names."
    ),
]
KernelOption = Annotated[
    list[str] | None,
    typer.Option("-k", "--kernel", metavar="NAME|regex:R", help="Only these kernels. Repeatable."),
]
ChipOption = Annotated[
    str | None,
    typer.Option(
        "--chip", metavar="CHIP", help="A chip or product: GH100, a100. [default: this machine's]"
    ),
]
