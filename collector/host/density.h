// Which launch calls are recorded. A call's record and stack take about half a microsecond, which
// a program that does little but launch would feel.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>

#include "base/support.h"

namespace warplens::host {

// Runs of calls, each long enough for several steps, with rests that bound their share of the time.
// All threads keep to the same runs, since a backward pass needs the calls of its forward pass.
class Density {
 public:
  bool admits() {
    uint64_t end = rest_end_.load(std::memory_order_relaxed);
    if (end && timestamp() < end) return false;
    uint64_t number = admitted_.fetch_add(1, std::memory_order_relaxed) % kRun;
    if (number == 0) run_start_ = timestamp(), rest_end_ = 0;
    if (number == kRun - 1) begin_rest();
    return true;
  }

 private:
  static constexpr uint64_t kRun = 16384, kLeastNsPerCall = 40'000, kMostStretch = 4;

  // Later runs mostly see the same steps again, so the rests grow.
  void begin_rest() {
    uint64_t now = timestamp(), due = run_start_ + kRun * kLeastNsPerCall;
    if (now < due) rest_end_ = now + (due - now) * std::min(admitted_ / kRun, kMostStretch);
  }

  std::atomic<uint64_t> admitted_{0}, run_start_{0}, rest_end_{0};
};

}  // namespace warplens::host
