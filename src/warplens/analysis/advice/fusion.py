"""Rules for libraries' kernels that pass data through memory where fewer kernels would do."""

import re
import statistics
from collections.abc import Iterator
from pathlib import PurePath

from warplens.analysis.advice.change import Change, by_line, chief_line, matching
from warplens.analysis.advice.step import Step, Work, total_ns

_SHORTEST_RUN = 3
# What a compiler makes one kernel of, before a reduction or a change of shape ends it.
_FUSED_AT_ONCE = 8
# Below this share of a run's longest kernel, one works on a smaller tensor.
_SAME_TENSOR = 0.25
# Every program converts a little, and mixed precision has to.
_NOTABLE_CASTS = 0.1
# Adam reads or writes each value 20 times in separate kernels, and 7 times in one.
_FUSED_ADAM = 0.4
_AVERAGING = re.compile(r"lerp", re.IGNORECASE)
_UPDATING = re.compile(r"addcdiv|PointwiseOp.*divides")
_REACH = 8
"""The most launches from a gather to the scatter that it feeds."""
_SPARSE_PRODUCT, _SPARSE_DRAM_SHARE = 0.4, 0.85

_FUSE = {
    "pytorch": "Use a fused operator (F.gelu, F.layer_norm, F.rms_norm), or torch.compile the code",
    "jax": "Put the whole computation under one jax.jit",
    "cupy": "Put the expression in a function with @cupy.fuse(), or in a cupy.ElementwiseKernel",
}
_ONCE = "convert once, outside the loop, or keep the data in the form in which it is used"
_UNCOPY = {
    "pytorch": f"Look for .to(), .contiguous(), .clone() or a reshape of a view: {_ONCE}",
    "jax": f"Look for astype or a transpose: {_ONCE}",
    "cupy": f"Look for astype, copy or ascontiguousarray: {_ONCE}",
    "cuda": "Swap the buffers' pointers, or have the kernel write where its result is needed",
}
_SPARSE = {
    "pytorch": "a CSR adjacency matrix and `adjacency @ x` (PyG layers take one for edge_index)",
    "jax": "jax.experimental.sparse.BCSR",
    "cupy": "a cupyx.scipy.sparse.csr_matrix",
}


def _runs(step: Step, work: list[Work], roles: tuple[str, ...]) -> Iterator[list[Work]]:
    """Launches of these roles with no other between them on their stream, and no wait for them."""
    free, runs = set(work), dict[int, list[Work]]()
    for item in step.work if step.in_order else []:
        if item.opens_step or item.waits:
            yield from runs.values()
            runs = {}
        if item.role in roles and item in free:
            runs.setdefault(item.stream, []).append(item)
        # Reductions clear their scratch space with memsets.
        elif item.direction != "memset" and item.stream in runs:
            yield runs.pop(item.stream)
    yield from runs.values()


def _chains(step: Step, work: list[Work]) -> list[list[Work]]:
    """One function, over and over, is a loop over tensors and not an expression."""
    return [
        run
        for run in _runs(step, work, ("pointwise", "cast"))
        if len(run) >= _SHORTEST_RUN and len({i.kernel.signature for i in run if i.kernel}) > 1
    ]


def unfused_optimizer(step: Step, work: list[Work]) -> Iterator[Change]:
    updates: list[Work] = []
    averaging, updating = (set(matching(work, kind.search)) for kind in (_AVERAGING, _UPDATING))
    for run in _runs(step, work, ("foreach", "pointwise")):
        first = next((i for i, item in enumerate(run) if item in averaging), None)
        last = max((i for i, item in enumerate(run) if item in updating), default=-1)
        if first is not None and first < last:
            # Weight decay comes before the first average.
            while first and run[first - 1].role == "foreach":
                first -= 1
            updates += run[first : last + 1]
    if updates:
        # One launch stays, to stand for the fused kernel.
        times = dict.fromkeys(updates, 0.0) | {updates[0]: total_ns(updates) * _FUSED_ADAM}
        yield Change(
            id="unfused-optimizer",
            message=(
                f"The optimizer updates the parameters in {len(updates) / step.steps:,.0f} "
                f"kernels, which take {step.takes(updates)}. Pass fused=True to Adam or AdamW."
            ),
            evidence=step.itemised(updates),
            location=chief_line(updates),
            explains="launching",
            times=times,
        )


def _sparse_product_ns(step: Step, gather: Work) -> float:
    """It reads the rows that the gather copies, and writes no copy of them."""
    values = step.values(gather)
    traffic = [values.get(f"dram_{way}_bytes", 0) for way in ("read", "write")]
    if not (sum(traffic) and (load := values.get("dram_pct"))):
        return gather.ns * _SPARSE_PRODUCT
    streaming = load / 100 / _SPARSE_DRAM_SHARE * max(traffic) / sum(traffic)
    return gather.ns * min(max(streaming, _SPARSE_PRODUCT / 2), 1)


def gather_scatter(step: Step, work: list[Work]) -> Iterator[Change]:
    times: dict[Work, float] = {}
    for run in _runs(step, work, ("gather", "scatter", "pointwise", "cast")):
        for at, gather in enumerate(run):
            if gather.role != "gather":
                continue
            following = run[at + 1 : at + 1 + _REACH]
            for place, item in enumerate(following):
                # A much shorter scatter counts degrees.
                is_large = item.ns > _SAME_TENSOR * gather.ns
                if item.role == "scatter" and item not in times and is_large:
                    # What is as large in between weighs the rows, which the matrix does too.
                    weighing = (i for i in following[:place] if i.ns > _SAME_TENSOR * gather.ns)
                    times |= dict.fromkeys([*weighing, item], 0)
                    times[gather] = _sparse_product_ns(step, gather)
                    break
    if times:
        yield Change(
            id="gather-scatter",
            message=(
                "Rows are gathered into a copy and then added up by index, for "
                f"{step.takes(times)}. A sparse product does both with no copy: use "
                f"{_SPARSE.get(step.framework, 'cusparseSpMM')}. Building it costs a sort, so "
                "keep it while the indices stay the same."
            ),
            evidence=step.itemised(times),
            location=chief_line(times),
            times=times,
        )


def casts(step: Step, work: list[Work]) -> Iterator[Change]:
    # Those that are a small part of a run go when the run is fused.
    fusible = {
        item
        for run in _chains(step, work)
        if total_ns(item for item in run if item.role == "cast") < total_ns(run) / 2
        for item in run
    }
    copies = [
        item
        for item in work
        if (item.role == "cast" or item.direction == "device-to-device") and item not in fusible
    ]
    line = chief_line(copies)
    copies = [item for item in copies if item.location == line]
    if copies and total_ns(copies) * step.scale >= _NOTABLE_CASTS * step.busy_ns:
        yield Change(
            id="casts",
            message=(
                f"Type conversions and plain copies take {step.takes(copies)}. "
                f"{_UNCOPY[step.framework]}."
            ),
            evidence=step.itemised(copies),
            location=line,
            times=dict.fromkeys(copies, 0.0),
        )


def _fused(run: list[Work]) -> dict[Work, float]:
    """A fused kernel reads and writes the tensor once, as a middling one of its parts does."""
    longest = max(item.ns for item in run)
    large = [item for item in run if item.ns >= _SAME_TENSOR * longest]
    kernels = max(len(large) / _FUSED_AT_ONCE, 1)
    fused_ns = kernels * statistics.median_high(item.ns for item in large)
    return dict.fromkeys(run, 0.0) | {large[0]: min(fused_ns, total_ns(large))}


def _is_jitted(run: list[Work]) -> bool:
    """XLA numbers the kernels of one compiled function, and makes graphs of nothing else."""
    return any(i.in_graph or (i.kernel and re.search(r"_\d+$", i.kernel.name)) for i in run)


def fusible_kernels(step: Step, work: list[Work]) -> Iterator[Change]:
    runs = [run for run in _chains(step, work) if step.framework != "jax" or not _is_jitted(run)]
    times = {item: ns for run in runs for item, ns in _fused(run).items()}
    if times and step.framework in _FUSE:
        lines = [
            f"{PurePath(line).name} launches {ns / total_ns(times):.0%} of that"
            for line, ns in by_line(times)[:3]
        ]
        yield Change(
            id="fusible-kernels",
            message=(
                f"{len(times) / step.steps:,.0f} elementwise kernels and reductions run back to "
                f"back, for {step.takes(times)}, and pass their results through memory. "
                f"{_FUSE[step.framework]}."
            ),
            evidence=[*step.itemised(times), *(lines if len(lines) > 1 else [])],
            location=chief_line(times),
            times=times,
        )
