#include "counting/direction.h"

#include "io/pauses.h"
#include "io/spool.h"
#include "lifetime.h"

namespace warplens::director {

constexpr Seconds kShortestWait{0.05};

Gate& gate() { return per_recording<State>().gate; }

void fail(Device& device, int index, const std::exception& error) {
  device.failed = true;
  spool::event(Json("counter_error").add("device", index).add("message", error.what()));
  try {
    if (device.counters) device.counters->end_session();
  } catch (const Failure&) {
    // The first error is the one to report.
  }
}

static contexts::Drain seize(State& state) {
  using contexts::Drain;
  if (contexts::any_capture()) return Drain::kStillBusy;
  Seconds limit;
  {
    std::lock_guard lock(state.mutex);
    limit = state.waiter_running ? std::min(kShortestWait, state.drain_limit) : state.drain_limit;
  }
  bool closed = state.gate.close(limit);
  Drain result = closed ? contexts::drain(limit) : Drain::kTimedOut;
  std::lock_guard lock(state.mutex);
  if (result == Drain::kIdle) {
    state.waiter_running = false;
    begin_pause(PauseReason::kOther);
    return result;
  }
  if (result == Drain::kFaulted) {
    state.replay.abandon();
    state.replay.leak_abandoned();
  }
  if (result == Drain::kTimedOut && !state.waiter_running)
    state.drain_limit = std::max(limit / 4, kShortestWait);
  if (closed) state.gate.open();
  return result;
}

Turn::Turn(State& state) : Turn(state, seize(state)) {
  if (*this) state.replay.free_abandoned();
}

Turn::~Turn() {
  if (!*this || kept_) return;
  // NVIDIA's libraries register the destructors of whatever a turn used for the first time. Exit
  // handlers run last to first, and a replay after theirs crashes.
  lifetime::run_first_at_exit();
  end_pause();
  state_.gate.open();
}

void run_replays(State& state, bool exiting) {
  if (!state.replay.has(When::kSoon) && !(exiting && state.replay.has(When::kAtExit))) return;
  with_counters(state, state.replay.device(),
                [&](Counters& counters) { state.replay.run(counters, exiting); });
  state.replay.discard(When::kSoon);
}

}  // namespace warplens::director
