"""What can be learnt about this machine's driver and GPUs without starting CUDA."""

import os
import platform
import re
from dataclasses import dataclass
from pathlib import Path

from warplens.nvidia.installs import Version, cuda_release

_CAP_SYS_ADMIN, _CAP_PERFMON = 21, 38
_RIVALS = {
    "nv-hostengine": "DCGM",
    "dcgm-exporter": "DCGM",
    "dynolog": "dynolog",
    "ncu": "Nsight Compute",
    "nsys": "Nsight Systems",
}
# Chips of one compute capability have the same metric names.
_CHIP_OF_CAPABILITY = {
    (7, 0): "GV100",
    (7, 2): "GV11B",
    (7, 5): "TU102",
    (8, 0): "GA100",
    (8, 6): "GA102",
    (8, 7): "GA10B",
    (8, 9): "AD102",
    (9, 0): "GH100",
    (10, 0): "GB100",
    (10, 3): "GB110",
    (11, 0): "GB10B",
    (12, 0): "GB202",
    (12, 1): "GB20B",
}


@dataclass(frozen=True)
class Gpu:
    name: str
    capability: Version
    mig: bool = False
    vgpu: bool = False

    @property
    def likely_chip(self) -> str | None:
        return _CHIP_OF_CAPABILITY.get(self.capability)


@dataclass(frozen=True)
class Driver:
    version: str
    cuda: Version
    gpus: tuple[Gpu, ...]


@dataclass(frozen=True)
class Host:
    admin_only: bool = False
    is_admin: bool = False
    container: bool = False
    wsl: bool = False
    rivals: tuple[str, ...] = ()


def query_driver() -> Driver | None:
    """None when no NVIDIA driver answers."""
    import pynvml

    def optional(query: str, *arguments: object) -> object:
        try:
            return getattr(pynvml, query)(*arguments)
        except pynvml.NVMLError:
            return None

    try:
        pynvml.nvmlInit()
        handles = map(pynvml.nvmlDeviceGetHandleByIndex, range(pynvml.nvmlDeviceGetCount()))
        gpus = tuple(
            Gpu(
                pynvml.nvmlDeviceGetName(handle),
                tuple(pynvml.nvmlDeviceGetCudaComputeCapability(handle)),
                optional("nvmlDeviceGetMigMode", handle) in ([1, 0], [1, 1]),
                optional("nvmlDeviceGetVirtualizationMode", handle)
                == pynvml.NVML_GPU_VIRTUALIZATION_MODE_VGPU,
            )
            for handle in handles
        )
        cuda = cuda_release(pynvml.nvmlSystemGetCudaDriverVersion())
        return Driver(pynvml.nvmlSystemGetDriverVersion(), cuda, gpus)
    except pynvml.NVMLError:
        return None


def _read_proc(path: Path) -> str:
    """A file that may be absent, or vanish with its process."""
    try:
        return path.read_text(errors="replace")
    except OSError:
        return ""


def query_host(root: Path = Path("/")) -> Host:
    capabilities = re.search(r"CapEff:\s*(\w+)", _read_proc(root / "proc/self/status"))
    held = int(capabilities[1], 16) if capabilities else 0
    running = {_read_proc(path).strip() for path in root.glob("proc/[0-9]*/comm")}
    markers = (".dockerenv", "run/.containerenv", ".singularity.d")
    return Host(
        admin_only="RmProfilingAdminOnly: 1" in _read_proc(root / "proc/driver/nvidia/params"),
        is_admin=bool(held & (1 << _CAP_SYS_ADMIN | 1 << _CAP_PERFMON)),
        container=any((root / marker).exists() for marker in markers)
        or "KUBERNETES_SERVICE_HOST" in os.environ,
        wsl="microsoft" in platform.release().lower(),
        rivals=tuple(sorted({_RIVALS[name] for name in running & _RIVALS.keys()})),
    )
