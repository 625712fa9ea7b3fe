"""Nsight Systems' SQLite exports."""

from typing import Any

from warplens.errors import WarplensError
from warplens.importers.database import CUPTI, Tables, known, read_kernels, read_transfers
from warplens.importers.devices import nvidia_device
from warplens.importers.nsys_samples import add_samples
from warplens.importers.recording import Imported, Recording
from warplens.model.units import count_of

_ATTRIBUTES = {
    "major": "computeMajor",
    "minor": "computeMinor",
    "sm_count": "smCount",
    "l2_bytes": "l2CacheSize",
    "warps_per_sm": "maxWarpsPerSm",
    "blocks_per_sm": "maxBlocksPerSm",
    "registers_per_sm": "maxRegistersPerSm",
    "shared_bytes_per_sm": "maxShmemPerSm",
}
# A global id holds a thread id in its low 24 bits, and a process id in the next 24.
_ID_BITS = 24
_ID_MASK = (1 << _ID_BITS) - 1


def _pid(global_id: int | None) -> int:
    return (global_id or 0) >> _ID_BITS & _ID_MASK


def read(tables: Tables) -> Imported:
    if "StringIds" not in tables.names:
        raise WarplensError("it is an SQLite database, but not from Nsight Systems or nvprof.")
    imported = Imported("Nsight Systems")
    strings = dict(tables.rows("StringIds", "id value"))

    def process_of(global_id: Any) -> Recording:
        return imported.process(_pid(global_id))

    def text(key: int) -> str:
        return str(strings.get(key, ""))

    read_kernels(tables, imported, CUPTI + "KERNEL", "demangledName", text, process_of)
    read_transfers(tables, imported, process_of)
    recordings = imported.recordings
    for thread, *call in tables.rows(CUPTI + "RUNTIME", "globalTid correlationId start"):
        if recording := recordings.get(_pid(thread)):
            recording.calls.add(*map(known, call), (thread or 0) & _ID_MASK)
    for thread, start, end, label, key in tables.rows(
        "NVTX_EVENTS", "globalTid start end text textId"
    ):
        if end is not None and (recording := recordings.get(_pid(thread))):
            name = recording.text_id(str(label or text(key)))
            recording.ranges.add(name, start, end - start, (thread or 0) & _ID_MASK)
    for pid, name in tables.rows("PROCESSES", "pid name"):
        if pid in recordings:
            recordings[pid].program = str(name or "")
    add_samples(tables, imported, _add_devices(tables, imported))
    if graphs := tables.count(CUPTI + "GRAPH_TRACE"):
        imported.warn(
            "graphs-not-traced",
            f"The kernels of {count_of(graphs, 'CUDA graph launch')} are missing, and their time "
            "shows as idle. Profile with: nsys profile --cuda-graph-trace node",
        )
    return imported


def _add_devices(tables: Tables, imported: Imported) -> dict[tuple[int, int], int]:
    """Returns Nsight Systems' own GPU id for each process id and CUDA device."""
    columns = " ".join(_ATTRIBUTES.values())
    gpus = list(tables.rows("TARGET_INFO_GPU", f"id cuDevice name chipName {columns}"))
    # CUDA_VISIBLE_DEVICES renumbers the GPUs for each process.
    seen = list(tables.rows("TARGET_INFO_CUDA_DEVICE", "pid gpuId cudaId"))
    gpu_ids = {}
    for pid, recording in imported.recordings.items():
        own = {gpu: index for process, gpu, index in seen if process == pid}
        for gpu, usual_index, name, chip, *values in gpus:
            index = own.get(gpu) if own else gpu if usual_index is None else usual_index
            if index is not None:
                given = dict(zip(_ATTRIBUTES, values, strict=True))
                recording.devices[index] = nvidia_device(index, name, given, chip)
                gpu_ids[pid, index] = gpu
    return gpu_ids
