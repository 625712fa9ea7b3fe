"""Made-up programs with what a profiler does to them: pauses, and the cost of tracing."""

import dataclasses

from paper_programs import US, Machine
from profiles import kernel, profile_of

from warplens.analysis import analyse_profile
from warplens.analysis.steps.tracing import LAUNCH_NS

MS = 10**6


class Traced(Machine):
    """With `tracing` false, it is the plain run."""

    def __init__(self, tracing=True):
        super().__init__()
        self.tracing, self.held_us, self.cost_us = tracing, 0, LAUNCH_NS / US
        self.tables |= {name: [] for name in ("pauses", "ranges", "marks")}

    def launch(self, name, us, line=1, stream=0, frame=None):
        self.now += self.tracing * self.cost_us
        super().launch(name, us, line, stream, frame)

    def count(self, name, us, held_us=1000):
        """A counted launch waits for the GPU, and has no start."""
        # A run with counters spends all but 2.5 us of a launch call on it.
        self.cost_us = 5.5
        begun, row = self.now, {"kernel": self.ids.setdefault(name, len(self.ids)), "thread": 1}
        row |= {"call_ns": round(begun * US), "duration_ns": round(us * US), "counted": True}
        self.tables["launches"].append(row)
        self.streams[0] = max(self.streams[0], begun) + us
        self.hold(self.streams[0] - begun + held_us)

    def hold(self, us):
        self.held_us += us
        self._spend("pauses", us, reason="pass")

    def graph(self, names, us, line=1):
        """Tracing holds it back by 2 us a node."""
        called = round(self.now * US)
        call = self._call("cuGraphLaunch", "graph-launch", 3 + 2 * len(names) * self.tracing, line)
        for name in names:
            row = self._queue(us, 0) | {"call_ns": called, "thread": 1, "correlation": call}
            row |= {"kernel": self.ids.setdefault(name, len(self.ids)), "counted": False}
            self.tables["launches"].append(row | {"graph": 1})

    def download(self, line=1):
        self.now += self.tracing * self.cost_us
        row = self._queue(2, 0) | {"kind": "device-to-host", "bytes": 4, "device": 0}
        row["correlation"] = self._call("cuMemcpyDtoHAsync", "copy", 4, line)
        self.tables["transfers"].append(row)
        self.wait(line)

    def range(self, name, since):
        span = {"start_ns": round(since * US), "duration_ns": round((self.now - since) * US)}
        self.tables["ranges"].append(span | {"name": name, "thread": 1})

    def profile(self, imported=False, without=()):
        kernels = []
        for name, id in self.ids.items():
            own = [row for row in self.tables["launches"] if row["kernel"] == id]
            mean_ns = sum(row["duration_ns"] for row in own) / len(own)
            kernels.append(kernel(name, mean_ns, 0, len(own), id=id, in_graph="graph" in own[0]))
        tables = {name: rows for name, rows in self.tables.items() if name not in without}
        profile = profile_of(*kernels, imported=imported, **tables)
        facts = {"at_own_pace": True, "held_ns": round(self.held_us * US)}
        profile.processes[0] = dataclasses.replace(profile.processes[0], **facts)
        return analyse_profile(profile)


def ran(step, steps=40, tracing=True):
    """`step` takes the machine and the step's number."""
    machine = Traced(tracing)
    for number in range(steps):
        step(machine, number)
    return machine


def plain_step_ns(step, steps=40):
    early, late = (ran(step, count, tracing=False).now for count in (steps // 2, steps))
    return (late - early) * US / (steps // 2)
