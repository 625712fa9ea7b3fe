"""Read-only access to the SQLite files of Nsight Systems and nvprof, which share CUPTI's tables."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from warplens.errors import WarplensError
from warplens.importers.devices import cupti_transfer_kind
from warplens.importers.recording import UNKNOWN, Imported, Recording, Shape

MAGIC = b"SQLite format 3\0"
CUPTI = "CUPTI_ACTIVITY_KIND_"
_SHAPE_COLUMNS = (
    "deviceId gridX gridY gridZ blockX blockY blockZ registersPerThread staticSharedMemory "
    "dynamicSharedMemory sharedMemoryExecuted localMemoryPerThread clusterX clusterY clusterZ"
)


class Tables:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        # Not views, since a view can be a query that never ends.
        listing = connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
        self.names = {name for (name,) in listing}

    def rows(self, table: str, columns: str, where: str = "1") -> Iterator[Any]:
        """Versions differ, so a missing table has no rows and a missing column is NULL."""
        if table not in self.names:
            return iter(())
        present = {row[1] for row in self._connection.execute(f"PRAGMA table_info({table})")}
        chosen = ", ".join(f'"{name}"' if name in present else "NULL" for name in columns.split())
        return self._connection.execute(f"SELECT {chosen} FROM {table} WHERE {where}")

    def count(self, table: str) -> int:
        if table not in self.names:
            return 0
        return int(self._connection.execute(f"SELECT count(*) FROM {table}").fetchone()[0])


@contextmanager
def opened(path: Path) -> Iterator[Tables]:
    # Immutable, so that not even a journal or a lock file appears beside it.
    uri = f"{path.resolve().as_uri()}?mode=ro&immutable=1"
    try:
        with closing(sqlite3.connect(uri, uri=True)) as connection:
            connection.text_factory = lambda raw: raw.decode(errors="replace")
            yield Tables(connection)
    except (sqlite3.Error, TypeError, ValueError, OverflowError) as error:
        raise WarplensError(f"it is a truncated or damaged SQLite database ({error}).") from None


def known(value: int | None) -> int:
    return UNKNOWN if value is None else value


def _finished(start: object, end: object) -> bool:
    return isinstance(start, int) and isinstance(end, int) and end >= start and end != 0


def read_kernels(
    tables: Tables,
    imported: Imported,
    table: str,
    name_column: str,
    signature_of: Callable[[Any], str],
    process_of: Callable[[Any], Recording],
) -> None:
    columns = "start end contextId streamId correlationId graphNodeId globalPid"
    shapes: dict[tuple[Any, ...], tuple[Recording, int]] = {}
    for row in tables.rows(table, f"{columns} {name_column} {_SHAPE_COLUMNS}"):
        start, end, context, stream, correlation, node = row[:6]
        if not _finished(start, end):
            imported.could_not_read(f"a launch in {table} from {start} to {end}")
            continue
        if (key := (bool(node), *row[6:])) not in shapes:
            recording = process_of(row[6])
            shape = _shape(signature_of(row[7]), row[8:], in_graph=bool(node))
            shapes[key] = recording, recording.shape_id(shape)
        recording, shape_id = shapes[key]
        queue = known(context), known(stream)
        recording.launches.add(shape_id, start, end - start, *queue, known(correlation))


def _shape(signature: str, cells: Any, in_graph: bool) -> Shape:
    grid, block, cluster = (c if all(c) else None for c in (cells[1:4], cells[4:7], cells[12:15]))
    registers, static, dynamic, carveout, local = cells[7:12]
    sizes = (registers, static, dynamic, carveout, local)
    return Shape(signature, cells[0] or 0, grid, block, *sizes, cluster, in_graph)


def read_transfers(
    tables: Tables, imported: Imported, process_of: Callable[[Any], Recording]
) -> None:
    columns = "start end globalPid copyKind bytes deviceId contextId streamId"
    for table in ("MEMCPY", "MEMCPY2", "MEMSET"):
        for start, end, process, number, *rest in tables.rows(CUPTI + table, columns):
            if not _finished(start, end):
                imported.could_not_read(f"a copy in {CUPTI}{table} from {start} to {end}")
                continue
            recording = process_of(process)
            kind = recording.text_id("memset" if table == "MEMSET" else cupti_transfer_kind(number))
            recording.transfers.add(kind, start, end - start, *map(known, rest))
