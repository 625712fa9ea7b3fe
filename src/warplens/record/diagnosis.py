"""Working out why counters or records cannot be had, and what to do about it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from warplens.errors import WarplensError
from warplens.model.profile import Warning
from warplens.nvidia.installs import OLDEST_FOR_COUNTERS, Cupti, Version, dotted
from warplens.nvidia.machine import Driver, Gpu, Host, query_host

OLDEST_CAPABILITY = (7, 0)
_UNSUPPORTED, _DISABLED = 1, 2

_TOO_OLD = "The GPU is older than Volta, the oldest whose counters CUPTI can read."
_VGPU = (
    "This is a vGPU without profiling. Ask the host's owner to set enable_profiling=1 for this VM."
)
_WSL = (
    "Under WSL, Windows must allow counters: in NVIDIA Control Panel, under Developer, give all "
    "users access to GPU performance counters. That needs Windows 11 and driver 525 or later."
)
_MIG = (
    "The GPU is in MIG mode, where units that instances share cannot be counted. Use an instance "
    "that has its GPU instance to itself, or a whole GPU."
)
_BY_FEATURE = {
    "architecture": "This CUPTI cannot count on this GPU. GPUs before Volta never can; for one "
    "newer than the CUPTI, upgrade it.",
    "vgpu": _VGPU,
    "wsl": _WSL,
    "confidential": "The GPU is in confidential computing mode, which locks its counters.",
    "sli": "The GPU is in an SLI group, which has no counters. Turn SLI off.",
    "cmp": "Crypto mining processors have no counters.",
}

TORCH_PROFILER = Warning(
    id="profiler-conflict",
    message="The program ran torch.profiler. CUPTI serves one profiler at a time and warplens had "
    "it, so torch.profiler saw no GPU work. Run the two separately.",
)


def driver_problem(driver: Driver | None, host: Host | None = None) -> str | None:
    if driver and driver.gpus:
        return None
    fix = "Install one, and check that nvidia-smi lists the GPU."
    if (host or query_host()).container:
        fix = "This is a container: start it with --gpus all on a host that has a GPU."
    return "The NVIDIA driver sees no GPU." if driver else f"No NVIDIA driver answers here. {fix}"


def gpu_problem(gpu: Gpu) -> str | None:
    return _TOO_OLD if gpu.capability < OLDEST_CAPABILITY else None


def gpu_caveat(gpu: Gpu) -> str | None:
    """What can take counters away, but need not."""
    return _MIG if gpu.mig else _VGPU if gpu.vgpu else None


def _install_command(driver: Version) -> str:
    if driver < OLDEST_FOR_COUNTERS:
        return f"Counters need a driver for CUDA {dotted(OLDEST_FOR_COUNTERS)} (550) or later."
    package = "nvidia-cuda-cupti" if driver[0] >= 13 else "nvidia-cuda-cupti-cu12"
    return f"Run: pip install '{package}<{driver[0]}.{driver[1] + 1}'"


def cupti_problem(
    cupti: Cupti | None, driver: Version, loaded_by_program: bool = False
) -> str | None:
    if cupti is None:
        return f"No CUPTI library was found. {_install_command(driver)}"
    if cupti.counts_on(driver):
        return None
    version = cupti.version
    if version is None:
        cause = f"does not work with this driver (CUDA {dotted(driver)})"
    elif version < OLDEST_FOR_COUNTERS:
        cause = f"is older than {dotted(OLDEST_FOR_COUNTERS)}, the oldest that warplens counts with"
    elif not cupti.host_library.exists():
        cause = f"has no {cupti.host_library.name} beside it"
    else:
        cause = (
            f"is {dotted(version)}, newer than the driver (CUDA {dotted(driver)}), and could hang"
        )
    if loaded_by_program:
        fix = f"Use a build of the framework for CUDA {dotted(driver)}, or change the driver."
        return f"The CUPTI that the program loaded, {cupti.path}, {cause}. {fix}"
    return f"The CUPTI at {cupti.path} {cause}. {_install_command(driver)}"


def unsupported_device(support: Mapping[str, Any]) -> str:
    """From CUPTI's own verdict on each feature of a device."""
    refused = (
        text for key, text in _BY_FEATURE.items() if support[key] in (_UNSUPPORTED, _DISABLED)
    )
    return next(refused, "CUPTI does not support this GPU in its present configuration.")


def permission_problem(host: Host) -> str:
    if host.wsl:
        return _WSL
    cause = "The driver lets only administrators read counters (RmProfilingAdminOnly=1)"
    if host.container:
        return (
            f"{cause}, and this is a container. Restart it with --cap-add SYS_ADMIN, or ask "
            "the host's owner."
        )
    return (
        f"{cause}. Run under sudo, or put 'options nvidia NVreg_RestrictProfilingToAdminUsers=0' "
        "in a file under /etc/modprobe.d and reboot."
    )


def busy_problem(host: Host) -> str:
    if "DCGM" in host.rivals:
        return (
            "DCGM holds the counters. Run 'dcgmi profile --pause', and 'dcgmi profile "
            "--resume' afterwards."
        )
    if host.rivals:
        return f"{' or '.join(host.rivals)} is running and may hold the counters. Let it finish."
    return (
        "Another process holds the counters: a second profiled process on this GPU, "
        "another profiler, 'warplens top' or 'serve' (give it --source gpm), "
        "or DCGM on the host ('dcgmi profile --pause')."
    )


def counter_failure(error: str, driver: Driver | None, host: Host | None = None) -> str:
    """From the CUPTI call that failed, as "function: ERROR_NAME"."""
    host = host or query_host()
    if "VIRTUALIZED" in error:
        return _VGPU
    if "INSUFFICIENT_PRIVILEGES" in error or (host.admin_only and not host.is_admin):
        return permission_problem(host)
    if "HARDWARE_BUSY" in error:
        return busy_problem(host)
    if "MIG_DEVICE" in error:
        return _MIG
    if "WSL_DEVICE" in error:
        return _WSL
    gpus = driver.gpus if driver else ()
    hints = [hint for gpu in gpus if (hint := gpu_problem(gpu) or gpu_caveat(gpu))]
    hints += [_WSL] * host.wsl + [busy_problem(host)] * bool(host.rivals)
    return f"CUPTI failed ({error}). {hints[0] if hints else 'Run: warplens doctor'}"


def collector_error(error: str) -> Warning:
    if "MULTIPLE_SUBSCRIBERS" in error:
        return Warning(
            id="profiler-conflict",
            message="Nothing was recorded: another profiler in the process, such as "
            "torch.profiler, had CUPTI first, and CUPTI serves only one. Turn it off for this run.",
        )
    hint = (
        " This CUPTI may not suit the driver. Run: warplens doctor"
        if "NOT_INITIALIZED" in error
        else ""
    )
    return Warning(id="collector-error", message=f"The recording is not complete: {error}.{hint}")


def unreadable_records(folder: Path, error: Exception) -> Warning:
    cause = str(error) if isinstance(error, WarplensError) else repr(error)
    message = f"The records in {folder} could not be read, so their process is left out: {cause}."
    return Warning(id="records-unreadable", message=message)


def lost_launches(lost: int, launches: int, faulted: bool) -> Warning:
    if faulted:
        cause = "A kernel's fault also loses the records of the launches just before it."
    else:
        cause = (
            "Either "
            + "the CUPTI is older than the GPU and needs upgrading, or " * (lost == launches)
            + "torch.profiler or another profiler in the process took the records; turn it off "
            "for this run; or they faulted, or had not finished when the process ended."
        )
    message = f"{lost:,} of {launches:,} launches left no record. {cause}"
    return Warning(id="launches-lost", message=message)
