"""The metrics that CUPTI's sampler offers on a chip. Asking needs no GPU."""

import ctypes
from ctypes import POINTER, c_char_p, c_size_t, c_uint32, c_void_p

from warplens.nvidia.calls import Call, NvidiaError, bind
from warplens.nvidia.chip import Chip, MetricType
from warplens.nvidia.installs import find_installs

_PM_SAMPLING = 1
# CUPTI describes a dotted base name only when it has an ending.
_ANY_ENDING = {
    MetricType.COUNTER: b".sum",
    MetricType.RATIO: b".ratio",
    MetricType.THROUGHPUT: b".avg.pct_of_peak_sustained_elapsed",
}


def sampler_metrics(chip: Chip) -> dict[str, str]:
    """Base names and their descriptions. They are not a subset of a kernel's metrics."""
    cupti = next(one for one in find_installs() if one.host_library == chip.library_path)
    try:
        library = ctypes.CDLL(str(cupti.path))
    except OSError as error:
        raise NvidiaError(f"Cannot load CUPTI: {error}") from None

    def function(name: str, /, **fields: object) -> Call:
        return bind(library, f"cuptiProfilerHost{name}", **fields)

    create = function("Initialize", use=c_uint32, chip=c_char_p, limits=c_char_p, handle=c_void_p)
    destroy = function("Deinitialize", handle=c_void_p)
    names = function(
        "GetBaseMetrics", handle=c_void_p, type=c_uint32, names=POINTER(c_char_p), count=c_size_t
    )
    texts = dict.fromkeys(("name", "description", "hardware_unit", "unit"), c_char_p)
    properties = function("GetMetricProperties", handle=c_void_p, **texts, type=c_uint32)
    try:
        handle = create(use=_PM_SAMPLING, chip=chip.name.encode()).handle
    except NvidiaError as error:
        raise NvidiaError(
            f"The CUPTI in {cupti.path.parent} offers no sampling on {chip.name}: {error}"
        ) from None
    try:
        found = {}
        for kind, ending in _ANY_ENDING.items():
            listed = names(handle=handle, type=kind)
            for name in listed.names[: listed.count]:
                description = properties(handle=handle, name=name + ending).description
                found[name.decode()] = (description or b"").decode()
        return found
    finally:
        destroy(handle=handle)
