// What the supervisor answers. record/supervise/conversation.py gives the fields these names.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/support.h"
#include "io/records.h"

namespace warplens {

struct Acknowledgement {};

// Whose a function is, and whether the user's filters select it.
struct FunctionFacts {
  // Without a supervisor the function is traced and never counted.
  bool selected = true, collective = true;
  bool from_framework = false, from_autotuner = false, process_has_autotuner = false;
};

// Files are named within the process's folder of records; an empty name is no file.
struct ChipNeeds {
  std::string availability_file;
};

enum class PassKind { kHardware, kPatching, kStalls, kInstructions };

struct PassFiles {
  PassKind kind;
  bool sees_cache;
  bool gauges;       // its counts can show that a kernel needs some later passes no more
  bool is_optional;  // no value is lost if a kernel then skips this one
  std::string config_file, prefix_file;
  std::vector<std::string> metrics;  // all that have a counter in it
};

struct PassList {
  std::vector<PassFiles> passes;
  std::string chain_file;
  std::vector<std::string> instruction_metrics;
};

// For each launch that was asked about.
struct Needless {
  std::vector<std::vector<int>> passes;
};

// Holds when a feature of a launch has one of the values. analysis/identity/features.py numbers the
// features.
struct Condition {
  uint32_t feature;
  std::vector<uint32_t> values;  // sorted
};

// Launches that do the same work, as the supervisor names them. A pool has no `shape`: it takes a
// function's launches within a range of sizes, whose counts the supervisor combines as rates.
struct TargetOrder {
  uint32_t shape;
  std::vector<Condition> conditions;

  uint32_t function;
  int device;
  bool in_graph;
  uint64_t least_threads, most_threads;
  std::vector<uint32_t> other_shapes;  // sorted; not of the pool

  std::vector<uint32_t> needs;  // launches, by pass
  double chance;                // of taking a launch, which spreads a pool's over the step
  int64_t gap;                  // launches from one of these to the next, on the long side
  int64_t since_seen;
  uint32_t gauged_launch = kNone;  // until the supervisor has been asked what it shows
  bool rare;                       // too rare for others to wait for, or to wait for others
  bool follows;                    // takes the passes that others open, and opens none
  bool in_bursts = false;          // in some steps only; `gap` is then within one
  bool replayed;
  Seconds duration;
};

struct Plan {
  std::vector<int> devices_to_start;  // the plan is to be asked for again once their counters have
  int64_t launches_until_next;
  // Functions that are new can bring the next plan forward this far, and so may new shapes.
  int64_t launches_until_earliest;
  bool minds_new_shapes;
  // If nothing is being counted, the program runs on for up to this long while the next is made.
  int64_t launches_meanwhile;
  std::vector<TargetOrder> targets;
};

// For each of these types, and for Settings. Throws if a field is missing.
template <class Answer>
Answer parse_answer(const std::string& line);

}  // namespace warplens
