// Finding out whether a graph's nodes can be launched one at a time. Both need an idle GPU and a
// closed gate.
#pragma once

#include "cuda/operation.h"

namespace warplens::graphs {

// Whether the driver takes every step. None runs: they are captured, and the capture thrown away.
bool is_accepted(const Sequence& sequence);

// Runs every step once, and returns whether each finished before the next began. Once one has
// outlasted `patience`, the rest run as in the graph, side by side, so the work is right either
// way.
bool rehearse(const Sequence& sequence, Seconds patience);
// No node takes much longer than its whole graph did.
inline Seconds patience(Seconds graph_alone) { return 4 * graph_alone + Seconds{0.2}; }

}  // namespace warplens::graphs
