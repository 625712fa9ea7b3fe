// One device's hardware counters: its passes, and the records of what each has counted.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "base/support.h"
#include "counting/instructions.h"
#include "counting/route.h"

namespace warplens {

// Every method needs an idle GPU and a closed gate.
class Counters {
 public:
  static constexpr int kNoPass = -1;
  static constexpr size_t kMostRanges = 64;

  // For Settings::by_repetitions: what is known of the launches that each pass will get.
  struct Repetition {
    size_t launches = 0;
    Seconds longest{0};
  };

  // Reports the device's chip and receives its passes; there are none if it cannot be counted.
  Counters(int device, std::optional<Repetition> repetition);

  size_t passes() const { return passes_.size(); }
  // Whether the pass counts L2 or DRAM traffic, which depends on what the cache holds.
  bool sees_cache(int pass) const { return passes_[pass].sees_cache; }
  bool gauges(int pass) const { return passes_[pass].gauges; }
  bool is_optional(int pass) const { return passes_[pass].is_optional; }
  // The passes that each of these launches, counted in a gauge that has ended, can do without.
  std::vector<std::vector<int>> needless(const std::vector<uint64_t>& launches) const;
  // For a round in which the same launches take all passes in order: whether none needs this one.
  void begin_round() { gauged_.clear(), skippable_.reset(); }
  bool can_skip(int pass);
  // The passes from this one on patch kernels.
  int first_patching() const;
  CUcontext context() const { return context_; }
  // The pass that can take another launch in this context, or kNoPass.
  int open_pass(CUcontext context) const;
  bool has_open_pass() const { return pass_ != kNoPass; }
  bool last_pass_is_empty() const { return context_ && !ranges_; }
  bool idle_for(Seconds time) const { return Clock::now() - last_used_ > time; }

  // CUPTI clears about 1.5 MB through the L2 cache for each range that the session has room for.
  // A new session, which takes 0.2 s, gets room for `later_ranges` too.
  void begin_pass(CUcontext context, int pass, size_t ranges, size_t later_ranges = 0);
  void begin_launch(const Shape& shape);
  void end_launch(uint32_t correlation, bool launched, uint32_t flags);
  void end_pass();
  // Gives the hardware back, for other contexts and processes.
  void end_session();

 private:
  using Kind = PassKind;

  // The first call settles the route.
  void begin_counter_pass(CUcontext context, int pass, size_t later_ranges);
  void write_image(int pass, uint32_t ranges);

  int device_;
  std::string chip_;
  std::vector<CounterPass> passes_;
  // The passes before it sample stalls, and an image's number leaves them out.
  int first_counted_ = 0;
  std::vector<std::string> instruction_metrics_;
  std::string chain_;
  std::unique_ptr<instructions::Reader> reader_;
  std::unique_ptr<Route> route_;
  std::optional<Repetition> repetition_;
  size_t most_ranges_;
  CUcontext context_ = nullptr;
  int pass_ = kNoPass;
  uint32_t image_id_ = 0, ranges_ = 0, capacity_ = 0;
  Clock::time_point last_used_;
  std::vector<uint64_t> gauged_;  // in this round
  std::optional<std::vector<std::vector<int>>> skippable_;
};

}  // namespace warplens
