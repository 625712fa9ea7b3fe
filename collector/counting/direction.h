// What the director knows, and holding the GPU idle. Only the files of counting/ use this.
#pragma once

#include <map>
#include <optional>

#include "base/settings.h"
#include "counting/counters.h"
#include "counting/director.h"
#include "counting/rotation.h"
#include "cuda/contexts.h"
#include "replay/replay.h"

namespace warplens::director {

struct Device {
  std::optional<Counters> counters;
  bool failed = false;
};

// What the thread that holds the gate closed has begun with its launch.
struct Undertaking {
  Action action = Action::kNone;
  // For kCount.
  const Launch* launch = nullptr;
  bool pass_is_new = false;
  // For kProbe and kSave: whose standing the launch decides, and the shapes that it runs.
  std::vector<std::shared_ptr<Standing>> standings{};
  std::vector<Shape*> shapes{};
  std::vector<Target*> targets{};
};

struct Planning {
  int64_t next = INT64_MAX, earliest = 0;  // positions
  bool minds_new_shapes = true;
  // As in Plan, and 0 when the plan that is due must be waited for.
  int64_t meanwhile = 0;
  std::optional<int64_t> posted_at;
  int64_t looked_at = 0;          // for its answer
  std::optional<Plan> collected;  // its orders, until a turn follows them
  // When the memory in use last grew by a noticeable part, and to what.
  int64_t grown_at = 0;
  size_t grown_to = 0;
  Clock::time_point started = Clock::now();
  Seconds spent{0};
};

// For Settings::by_repetitions.
struct Repetitions {
  int pass = Counters::kNoPass;
  bool is_lead_in = false;
  size_t launches = 0;  // in the one under way
  Counters::Repetition largest;
};

// `mutex` guards this while the gate is open. A thread that has closed the gate needs no lock.
struct State {
  std::mutex mutex;
  Gate gate;
  std::map<int, Device> devices;
  Rotation rotation;
  Replay replay;
  Planning planning;
  Repetitions repetitions;
  Undertaking undertaking;

  int64_t launches = 0;
  Seconds drain_limit = settings().wait;
  bool waiter_running = false;
};

void fail(Device& device, int index, const std::exception& error);

// Runs `work` on a device's counters. An error ends counting there and leaves other devices be.
template <class Work>
void with_counters(State& state, int index, Work work) {
  Device& device = state.devices[index];
  if (device.failed) return;
  try {
    NamedThreads named;
    if (!device.counters)
      device.counters.emplace(index, settings().by_repetitions
                                         ? std::optional(state.repetitions.largest)
                                         : std::nullopt);
    device.failed = !device.counters->passes();
    if (!device.failed) work(*device.counters);
  } catch (const std::exception& error) {
    fail(device, index, error);
  }
}

// While one lives and is true, the gate is closed and the GPU idle.
class Turn {
 public:
  // Each time-out shortens later waits, which bounds the total that a program with an endless
  // kernel can lose.
  explicit Turn(State& state);
  ~Turn();
  Turn(const Turn&) = delete;

  explicit operator bool() const { return drain_ == contexts::Drain::kIdle; }
  bool timed_out() const { return drain_ == contexts::Drain::kTimedOut; }
  // Leaves the gate closed while the program's launch is made, until `resumed`.
  bool keep() { return kept_ = true; }
  static Turn resumed(State& state) { return Turn(state, contexts::Drain::kIdle); }

 private:
  Turn(State& state, contexts::Drain drain) : state_(state), drain_(drain) {}

  State& state_;
  contexts::Drain drain_;
  bool kept_ = false;
};

void run_replays(State& state, bool exiting);

}  // namespace warplens::director
