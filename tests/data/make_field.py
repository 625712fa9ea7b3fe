"""Copies a real recording into field/, small enough to keep and with no machine's paths.

python make_field.py RECORDING NAME --root FOLDER [--steps N] -- COMMAND...

With --steps, the process's own totals stay those of the whole run.
"""

import argparse
import dataclasses
import re
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

import warplens
from warplens.analysis.steps import main_stepping
from warplens.model.tables import TIMELINES, timeline
from warplens.store import contents
from warplens.store.folder import claiming


def relative(table, root):
    if "file" not in table.column_names:
        return table
    pattern = (
        rf"^({re.escape(root)}/|/tmp/(.*/)?|.*/(?=site-packages/|python3[.\d]*/[^s]|linux-vdso))"
    )
    files = [file and re.sub(pattern, "", file) for file in table["file"].to_pylist()]
    return table.set_column(table.column_names.index("file"), "file", pa.array(files, pa.string()))


def cut(tables, end_ns):
    """Launches are in order, and other tables name them by their rows."""
    starts = tables["launches"]["start_ns"]
    count = pc.index(pc.greater_equal(starts, end_ns).fill_null(False), True).as_py()
    for name, table in tables.items():
        if name == "launches":
            tables[name] = table.slice(0, count)
        elif "launch" in table.column_names:
            tables[name] = table.filter(pc.field("launch") < count)
        elif time := next((c for c in ("start_ns", "time_ns") if c in table.column_names), None):
            tables[name] = table.filter(pc.field(time) < end_ns)


def recounted(kernel, launches):
    count = len(launches.filter(pc.field("kernel") == kernel.id))
    timed = min(kernel.timed_launches, count)
    total_ns = kernel.mean_ns and count * kernel.mean_ns
    return dataclasses.replace(kernel, launches=count, timed_launches=timed, total_ns=total_ns)


def copy_recording(recording, folder, root, steps, command):
    profile = contents.read(recording)
    profile.command = command
    with claiming(folder, True, command):
        for process in profile.processes:
            own = [name for name in TIMELINES if (name, process.id) in profile._tables]
            tables = {name: relative(timeline(profile, name, process.id), root) for name in own}
            kernels = [kernel for kernel in profile.kernels if kernel.process == process.id]
            if steps:
                cut(tables, int(main_stepping(warplens.open(recording)).end_ns[steps - 1]))
                kernels = [recounted(kernel, tables["launches"]) for kernel in kernels]
                kernels = [kernel for kernel in kernels if kernel.launches]
            pools = [pool for pool in profile._pools if pool.process == process.id]
            if steps and pools:
                raise SystemExit("A pool's estimates are of the whole run: leave out --steps.")
            contents.write_process(folder, process, [*kernels, *pools], tables)
    contents.finish(folder, profile, [])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("recording", type=Path)
    parser.add_argument("name")
    parser.add_argument("--root", required=True, help="of the program's own files")
    parser.add_argument("--steps", type=int, help="keep the start-up and this many")
    parser.add_argument("command", nargs="+")
    given = parser.parse_args()
    folder = Path(__file__).parent / "field" / f"{given.name}.warplens"
    copy_recording(given.recording, folder, given.root, given.steps, given.command)
