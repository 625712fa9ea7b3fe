"""The databases of nvprof and the Visual Profiler (.nvvp, .nvprof)."""

from warplens.importers.database import CUPTI, Tables, known, read_kernels, read_transfers
from warplens.importers.devices import nvidia_device
from warplens.importers.nvprof_names import TOOL
from warplens.importers.recording import UNKNOWN, Imported, Recording
from warplens.model.units import count_of

_ATTRIBUTES = {
    "major": "computeCapabilityMajor",
    "minor": "computeCapabilityMinor",
    "sm_count": "numMultiprocessors",
    "l2_bytes": "l2CacheSize",
    "warps_per_sm": "maxWarpsPerMultiprocessor",
    "blocks_per_sm": "maxBlocksPerMultiprocessor",
    "registers_per_sm": "maxRegistersPerMultiprocessor",
    "shared_bytes_per_sm": "maxSharedMemoryPerMultiprocessor",
}
_RANGE_START, _RANGE_END = 2, 4


def recognises(tables: Tables) -> bool:
    return "StringTable" in tables.names


def read(tables: Tables) -> Imported:
    imported = Imported(TOOL)
    recording = imported.process(0)
    strings = dict(tables.rows("StringTable", "_id_ value"))

    def signature(key: int) -> str:
        return _demangled(str(strings.get(key, "")), imported)

    for table in ("CONCURRENT_KERNEL", "KERNEL", "CDP_KERNEL"):
        read_kernels(tables, imported, CUPTI + table, "name", signature, lambda _: recording)
    read_transfers(tables, imported, lambda _: recording)
    columns = " ".join(_ATTRIBUTES.values())
    for index, name, *values in tables.rows(CUPTI + "DEVICE", f"id name {columns}"):
        given = dict(zip(_ATTRIBUTES, values, strict=True))
        recording.devices[index] = nvidia_device(index, strings.get(name), given)
    for table in ("RUNTIME", "DRIVER"):
        for pid, *call in tables.rows(CUPTI + table, "processId correlationId start threadId"):
            recording.pid = pid or 0
            recording.calls.add(*map(known, call))
    _read_ranges(tables, strings, recording)
    if counters := tables.count(CUPTI + "METRIC") + tables.count(CUPTI + "EVENT"):
        imported.warn(
            "counters-skipped",
            f"Left out, since the database numbers its metrics without naming them: "
            f"{count_of(counters, 'value')}. Print them with: nvprof --import-profile FILE --csv",
        )
    if rows := tables.count(CUPTI + "UNIFIED_MEMORY_COUNTER"):
        message = f"The copies leave out {count_of(rows, 'row')} of unified memory activity."
        imported.warn("unified-memory", message)
    return imported


def _read_ranges(tables: Tables, strings: dict[int, str], recording: Recording) -> None:
    markers = list(tables.rows(CUPTI + "MARKER", "id flags timestamp name objectId"))
    ends = {id: time for id, flags, time, _, _ in markers if (flags or 0) & _RANGE_END}
    for id, flags, start, name, owner in markers:
        if (flags or 0) & _RANGE_START and id in ends:
            # The owner is a process id and a thread id, of four bytes each.
            thread = int.from_bytes(owner[4:8], "little") if isinstance(owner, bytes) else UNKNOWN
            label = recording.text_id(str(strings.get(name, "")))
            recording.ranges.add(label, start, ends[id] - start, thread)


def _demangled(name: str, imported: Imported) -> str:
    if not name.startswith("_Z"):
        return name
    try:
        import cpp_demangle

        return str(cpp_demangle.demangle(name))
    except ImportError:
        message = "Kernel names are mangled. To read them: pip install 'warplens[nvvp]'"
        imported.warn("names-mangled", message)
    except ValueError:
        imported.warn("names-mangled", "Some kernel names could not be demangled.")
    return name
