"""The profile folder. docs/profile-format.md describes it."""

import contextlib
import dataclasses
import functools
import json
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import pyarrow as pa
import pyarrow.parquet as pq

from warplens.errors import WarplensError
from warplens.model.function import Pool, apart
from warplens.model.merged_warnings import merge_warnings
from warplens.model.profile import Device, Kernel, Process, Profile, Transfers, Warning
from warplens.model.stored import Stored
from warplens.model.tables import DIMENSIONS, SCHEMAS, TIMELINES, attach, conform
from warplens.model.units import count_of
from warplens.store.endings import read_ending
from warplens.store.folder import (
    FORMAT,
    LISTINGS,
    MANIFEST,
    files_in,
    read_manifest,
    write_json,
    write_manifest,
)
from warplens.store.measurements import CODED, LABELS, StoredRows, metric_rows

Timeline: TypeAlias = Mapping[str, Any] | pa.Table | Iterable[pa.RecordBatch | pa.Table]
"""Columns by name, a table, or batches that go to disk one by one. Absent columns are null."""
Part = tuple[Process, list[Kernel]]
"""A process's pools follow its kernels."""
_WRITERS = 4
_Record = TypeVar("_Record", Process, Device, Transfers, Warning)


def table_path(folder: Path, table: str, process: str) -> Path:
    return folder / table / f"process={process}" / "data.parquet"


def write_process(
    folder: Path,
    process: Process,
    kernels: list[Kernel],
    timelines: Mapping[str, Timeline],
) -> None:
    """Write one process's share. `timelines` has any of the TIMELINES."""
    kernels, pools = apart(kernels)
    tables: dict[str, Timeline] = {
        "kernels": pa.Table.from_pylist([vars(k) for k in kernels], SCHEMAS["kernels"]),
        "metrics": metric_rows(kernels),
        **timelines,
    }
    if pools:
        rows = [vars(pool) | {"members": [k.id for k in pool.members]} for pool in pools]
        tables["pools"] = pa.Table.from_pylist(rows, SCHEMAS["pools"])
        tables["pool_metrics"] = metric_rows(pools)

    def write(name: str) -> None:
        _write_table(table_path(folder, name, process.id), SCHEMAS[name], tables[name])

    # Batches are made as they are written, by a reader that may belong to this thread.
    whole = [name for name, table in tables.items() if isinstance(table, Mapping | pa.Table)]
    with ThreadPoolExecutor(_WRITERS) as writers:
        written = writers.map(write, whole)
        for name in (name for name in tables if name not in whole):
            write(name)
        list(written)
    # Last, so that a process that is listed is whole.
    listing = folder / "processes" / f"{process.id}.json"
    listing.parent.mkdir(exist_ok=True)
    write_json(listing, dataclasses.asdict(process) | {"tables": list(tables)})


def _write_table(path: Path, schema: pa.Schema, content: Timeline) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    # As differences, times take half the space and a third of the time to write, and ids less.
    rising = [
        c.name
        for c in schema
        if c.name.endswith(("_ns", "sequence", "correlation")) and pa.types.is_integer(c.type)
    ]
    with pq.ParquetWriter(
        path,
        schema,
        compression="zstd",
        use_dictionary=[name for name in schema.names if name not in rising],
        column_encoding=dict.fromkeys(rising, "DELTA_BINARY_PACKED"),
    ) as writer:
        for piece in _pieces(schema, content):
            writer.write_table(piece)


def _pieces(schema: pa.Schema, content: Timeline) -> Iterator[pa.Table]:
    if isinstance(content, Mapping):
        content = pa.table(dict(content), pa.schema([schema.field(name) for name in content]))
    for piece in [content] if isinstance(content, pa.Table) else content:
        yield conform(piece, schema)


def as_table(name: str, content: Timeline) -> pa.Table:
    return pa.concat_tables([SCHEMAS[name].empty_table(), *_pieces(SCHEMAS[name], content)])


def discard_process(folder: Path, process: str) -> None:
    """Remove what `write_process` left, even in part: other readers of Parquet would trip on it."""
    (folder / "processes" / f"{process}.json").unlink(missing_ok=True)
    for name in SCHEMAS:
        shutil.rmtree(table_path(folder, name, process).parent, ignore_errors=True)


def attach_timelines(profile: Profile, folder: Path, process: str) -> None:
    """Let the profile load a process's large tables from `folder`."""
    folder = folder.resolve()
    for name in TIMELINES:
        if table_path(folder, name, process).exists():
            attach(profile, name, process, functools.partial(_read_table, folder, name, process))


def hold_timelines(profile: Profile, folder: Path) -> None:
    """Keep the large tables in memory, still packed, so that the profile outlives its folder."""
    for (name, process), load in profile._tables.items():
        if (folder / "processes" / f"{process}.json").exists():
            if (path := table_path(folder, name, process)).exists():
                attach(profile, name, process, functools.partial(_decode, name, path.read_bytes()))
        else:
            load()  # A recovered process keeps what it has loaded.


def finish(folder: Path, profile: Profile, run_warnings: list[Warning]) -> None:
    write_manifest(
        folder,
        command=profile.command,
        finished=True,
        exit_status=profile.exit_status,
        requested=profile.requested,
        warnings=[vars(warning) for warning in run_warnings],
    )


def assemble(profile: Profile, parts: list[Part]) -> Profile:
    """Add the processes, their kernels and their warnings to a profile that has none yet."""
    parts = sorted(parts, key=lambda part: (part[0].rank or 0, part[0].host, part[0].pid))
    for process, kernels in parts:
        profile.processes.append(process)
        kernels, pools = apart(kernels)
        profile.kernels += kernels
        profile._pools += pools
    profile.kernels.sort(key=lambda kernel: -(kernel.total_ns or 0))
    profile.warnings += _warnings_of([process for process, _ in parts])
    return profile


def _warnings_of(processes: list[Process]) -> list[Warning]:
    if len(processes) == 1:
        return list(processes[0].warnings)
    by_rank = len({process.rank for process in processes} - {None}) > 1
    ranked = [(p.rank, w) for p in processes if by_rank and p.rank is not None for w in p.warnings]
    others = [(p.pid, w) for p in processes if not by_rank or p.rank is None for w in p.warnings]
    return merge_warnings("Rank", ranked) + merge_warnings("Process", others)


def read(folder: Path, complete: Callable[[Profile, list[Part]], None] | None = None) -> Profile:
    """If the run did not finish, `complete` may add to its parts, its tables and its warnings."""
    manifest = read_manifest(folder)
    with _reading(folder):
        ending = read_ending(folder, manifest)
        profile = Profile(
            command=manifest["command"],
            exit_status=ending.exit_status,
            requested=ending.requested,
            warnings=ending.warnings,
        )
        listings = files_in(folder, LISTINGS)
        if ending.finished:
            _check_listed(folder, len(listings), manifest.get("processes", 0))
        parts = [_read_process(folder, listing) for listing in listings]
    for process, _ in parts:
        attach_timelines(profile, folder, process.id)
    if complete and not ending.finished:
        complete(profile, parts)
    return assemble(profile, parts)


def _check_listed(folder: Path, listed: int, saved: int) -> None:
    saved = max(saved, len(files_in(folder, "kernels/process=*")))
    if listed < saved:
        raise WarplensError(
            f"{folder} is damaged: it was saved with {count_of(saved, 'process')}, and "
            f"{folder / 'processes'} lists {listed or 'none'}. Copy the whole folder again."
        )


def _metric_batches(folder: Path, packed: bytes) -> Iterator[pa.RecordBatch]:
    with _reading(folder):
        coded = [name for name in LABELS if name in pq.read_schema(pa.BufferReader(packed)).names]
        file = pq.ParquetFile(pa.BufferReader(packed), read_dictionary=coded)
        for batch in file.iter_batches(use_threads=False):
            yield from conform(batch, CODED).to_batches()


@contextlib.contextmanager
def _reading(folder: Path | str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, KeyError, TypeError, pa.ArrowException) as error:
        raise WarplensError(
            f"{folder} is damaged: its {MANIFEST} says format {FORMAT}, but reading it failed "
            f"({type(error).__name__}: {error})."
        ) from None


def _read_table(folder: Path, name: str, process: str) -> pa.Table:
    with _reading(folder):
        return conform(pq.ParquetFile(table_path(folder, name, process)).read(), SCHEMAS[name])


def _decode(name: str, packed: bytes) -> pa.Table:
    with _reading("The profile"):
        return conform(pq.ParquetFile(pa.BufferReader(packed)).read(), SCHEMAS[name])


def _known(kind: type[_Record], fields: dict[str, Any]) -> _Record:
    """A later release may add fields without changing the format."""
    return kind(**{f.name: fields[f.name] for f in dataclasses.fields(kind) if f.name in fields})


def _read_process(folder: Path, listing: Path) -> tuple[Process, list[Kernel]]:
    fields = json.loads(listing.read_bytes())
    process = _known(Process, fields)
    process.devices = [_known(Device, entry) for entry in fields["devices"]]
    process.transfers = [_known(Transfers, entry) for entry in fields["transfers"]]
    process.warnings = [_known(Warning, entry) for entry in fields["warnings"]]
    if lost := [
        n for n in fields.get("tables", ()) if not table_path(folder, n, process.id).exists()
    ]:
        message = (
            f"The folder has lost what it held in {', '.join(f'{name}/' for name in lost)}, so "
            "nothing that follows from that is shown. Copy the whole folder again."
        )
        process.warnings.append(Warning(id="tables-lost", message=message))

    kernels = [
        Kernel(**row) for row in _read_rows(folder, "kernels", "metrics", listing.stem, process)
    ]
    if not all(table_path(folder, name, process.id).exists() for name in ("pools", "pool_metrics")):
        return process, kernels
    by_id = {kernel.id: kernel for kernel in kernels}
    for row in _read_rows(folder, "pools", "pool_metrics", listing.stem, process):
        row["members"] = [by_id[member] for member in row["members"]]
        kernels.append(Pool(**row))
    return process, kernels


def _read_rows(
    folder: Path, table: str, metrics: str, partition: str, process: Process
) -> Iterator[dict[str, Any]]:
    # The bytes are read now, since the folder may be gone by the time that they are wanted.
    packed = table_path(folder, metrics, partition).read_bytes()
    stored = StoredRows(functools.partial(_metric_batches, folder, packed))
    for row in _read_table(folder, table, partition).to_pylist():
        row |= {name: row[name] and tuple(row[name]) for name in DIMENSIONS}
        row["metrics"] = Stored(functools.partial(stored.metrics_of, row["id"]))
        yield row | {"process": process.id}
