// Which pass to give to which natural launch. The supervisor says what work lacks which passes;
// this keeps one pass open until all of that work has come by, because changing passes is slow.
#pragma once

#include <algorithm>
#include <unordered_map>
#include <vector>

#include "io/answers.h"
#include "trace/launch.h"

namespace warplens {

struct Target : TargetOrder {
  size_t remaining = 0;  // launches, over all passes
  int64_t last_seen = 0, last_counted = 0;
  bool replay_tried = false;
  bool is_stuck = false;  // it cannot be counted, so no pass waits for it

  bool is_pool() const { return shape == kNone; }
  bool lacks(int pass) const;
  void received(int pass, int64_t now);
  void do_without(int pass);
  void give_up();
};

// `now` is a launch's position. A graph's nodes are all seen before the first is launched, so it
// can lie before a target's `last_seen`.
class Rotation {
 public:
  static constexpr int kNoPass = -1;

  // Passes from `first_patching` on patch kernels, and a session that has done so takes no other.
  void follow(const Plan& plan, int64_t now, int first_patching);

  // The target that this launch belongs to, if it still lacks a pass.
  Target* match(const Launch& launch);
  // The pass to count this target's launch in, or kNoPass to let it go by.
  int choose(const Target& target, int open_pass, int64_t now) const;
  // A change of pass fills the L2 cache with CUPTI's data, so some launches should go by first.
  int64_t lead_in(int pass, bool sees_cache) const;
  void opened(int64_t now, int64_t lead_in) {
    counts_from_ = std::max(counts_from_, now + lead_in);
  }
  // Whether work that is expected soon still lacks this pass.
  bool awaited(int pass, int64_t now) const;
  size_t launches_needing(int pass) const;
  size_t most_launches_of_a_pass() const;
  bool finished(int64_t now) const;
  // Once the others are finished.
  void let_followers_lead(int64_t now);
  bool awaits_bursts() const;
  bool has_nothing_left() const;
  std::vector<Target*> gauged_on(int device);

 private:
  void find_period();
  bool awaits_hardware_pass(int64_t now) const;

  std::vector<Target> targets_;
  std::unordered_multimap<uint32_t, Target*> by_shape_, pools_by_function_;
  int64_t counts_from_ = 0, period_ = 0;
  int first_patching_ = 0;
};

}  // namespace warplens
