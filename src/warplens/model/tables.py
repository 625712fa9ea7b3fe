"""The columns of a profile's tables, and reading the large ones on demand."""

from collections.abc import Callable

import pyarrow as pa

from warplens.model.intervals import Integers
from warplens.model.profile import Profile

DIMENSIONS = ("grid", "block", "cluster")
_TEXT, _INTEGER, _REAL = pa.string(), pa.int64(), pa.float64()
SCHEMAS = {
    "kernels": pa.schema(
        dict.fromkeys(("id", "device"), _INTEGER)
        | dict.fromkeys(("name", "signature", "variant", "method", "uncounted"), _TEXT)
        | dict.fromkeys(DIMENSIONS, pa.list_(_INTEGER))
        | dict.fromkeys(("registers", "static_shared_bytes", "dynamic_shared_bytes"), _INTEGER)
        | dict.fromkeys(("shared_carveout_bytes", "local_bytes"), _INTEGER)
        | {"in_graph": pa.bool_(), "launches": _INTEGER, "timed_launches": _INTEGER}
        | dict.fromkeys(("total_ns", "mean_ns", "min_ns", "max_ns", "stddev_ns"), _REAL)
    ),
    "metrics": pa.schema(
        {"kernel": _INTEGER, "metric": _TEXT, "value": _REAL, "error": _REAL}
        | dict.fromkeys(("unit", "source", "suspect", "missing", "estimate"), _TEXT)
    ),
    "launches": pa.schema(
        dict.fromkeys(("kernel", "start_ns", "duration_ns", "context", "stream"), _INTEGER)
        | {"call_ns": _INTEGER, "thread": _INTEGER, "counted": pa.bool_()}
    ),
    # Only sources that measure every launch have this. `launch` is a row of the process's launches.
    "launch_metrics": pa.schema(
        {"launch": _INTEGER, "metric": _TEXT, "value": _REAL, "unit": _TEXT}
    ),
    "transfers": pa.schema(
        {"kind": _TEXT}
        | dict.fromkeys(
            ("start_ns", "duration_ns", "bytes", "device", "context", "stream"), _INTEGER
        )
    ),
    # Of the whole GPU, whichever process used it. A sample ends at `time_ns`.
    "samples": pa.schema(
        {"device": _INTEGER, "metric": _TEXT, "time_ns": _INTEGER, "value": _REAL, "unit": _TEXT}
        | {"duration_ns": _INTEGER}
    ),
    # The PyTorch call that made each launch.
    "operators": pa.schema(
        {"launch": _INTEGER, "backward": pa.bool_(), "line": _INTEGER}
        | dict.fromkeys(("operator", "shapes", "module", "file"), _TEXT)
    ),
    # One row for each machine instruction and metric. `text` is the source line.
    "instructions": pa.schema(
        dict.fromkeys(("kernel", "offset", "line"), _INTEGER)
        | dict.fromkeys(("function", "sass", "file", "text", "inlined", "metric"), _TEXT)
        | {"value": _REAL}
    ),
    "ranges": pa.schema(
        {"name": _TEXT} | dict.fromkeys(("start_ns", "duration_ns", "thread"), _INTEGER)
    ),
}


TIMELINES = tuple(name for name in SCHEMAS if name not in ("kernels", "metrics"))


def attach(profile: Profile, name: str, process: str, load: Callable[[], pa.Table]) -> None:
    """Give a profile one of the TIMELINES, which is loaded when it is asked for."""
    profile._tables[name, process] = load


def timeline(profile: Profile, name: str, process: str) -> pa.Table:
    """One of a process's TIMELINES; empty where the source has none."""
    load = profile._tables.get((name, process))
    return load() if load else SCHEMAS[name].empty_table()


def placed_launches(profile: Profile, process: str) -> tuple[Integers, Integers, Integers]:
    """The kernel, start and end of each launch that has them; a counted launch has no start."""
    table = timeline(profile, "launches", process).select(["kernel", "start_ns", "duration_ns"])
    kernel, start, duration = (column.to_numpy() for column in table.drop_null().columns)
    return kernel, start, start + duration
