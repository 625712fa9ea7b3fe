// Decides, launch by launch, whether to count, and makes it safe to.
// Except for `begin_repetition`, `has_results_pending` and `exiting`, these are called between
// Gate::enter and Gate::leave.
#pragma once

#include <vector>

#include "counting/gate.h"
#include "trace/launch.h"

namespace warplens::director {

struct GraphLaunch {
  CUgraphExec handle;
  CUstream stream;
  bool per_thread_stream;
  const void* parameters;  // the callback's
  Launch& launch;          // of the graph as a whole
  std::vector<LaunchRecord>& node_records;
};

Gate& gate();

// These return whether the gate is left closed for the launch, which `after_launch` must then end.
bool before_launch(Launch& launch, uint32_t* argument_words);
bool before_graph_launch(GraphLaunch& graph);
void after_launch(bool succeeded);

// For Settings::by_repetitions: waits for the GPU, and gives the launches that follow this pass, or
// none if it is negative. A lead-in only opens the pass and refills the cache; the same pass must
// follow.
enum class Repetition { kNoSuchPass, kPlain, kLeadIn, kNeedless };
Repetition begin_repetition(int pass);

// The program is about to record an event that may be a stopwatch.
void timing_started();

// The program is about to do something that saved launches must not be left behind by.
void before_copy();
void before_capture();
void before_allocation(size_t bytes);
void before_release();
void before_context_ends();
void exiting();

// Whether a replay or an open pass is still to give counts.
bool has_results_pending();

}  // namespace warplens::director
