"""Our metrics, from NVIDIA's."""

from warplens.metrics.definitions import Metric, definitions
from warplens.model.profile import Kernel, Measurement


def derive_metrics(kernel: Kernel) -> None:
    """Add each of our metrics whose inputs the kernel has, or has a reason for lacking."""
    ours, metrics = definitions().metrics, kernel.metrics
    tried: set[str] = set()

    def available(name: str) -> bool:
        if name not in metrics and name in ours and name not in tried:
            tried.add(name)
            if formula := ours[name].formula_for(available):
                metrics[name] = _evaluate(ours[name], formula, metrics)
        return name in metrics

    for name in ours:
        available(name)


def _evaluate(metric: Metric, formula, metrics: dict[str, Measurement]) -> Measurement:
    inputs = {name: metrics[name] for name in formula.inputs}
    if missing := next((m.missing for m in inputs.values() if m.value is None), None):
        return Measurement(value=None, unit=metric.unit, missing=missing)
    try:
        value = formula.evaluate({name: m.value for name, m in inputs.items() if m.value is not None})
    except ZeroDivisionError:
        return Measurement(value=None, unit=metric.unit, missing=metric.undefined)
    suspect = next((m.suspect for m in inputs.values() if m.suspect), None)
    sources = {m.source for m in inputs.values()} - {"derived"}
    return Measurement(value=value, unit=metric.unit, source=sources.pop() if len(sources) == 1 else "derived", suspect=suspect)
