#include "counting/head_start.h"

#include <malloc.h>

#include <atomic>

#include "counting/direction.h"
#include "hooks.h"
#include "io/pauses.h"
#include "io/supervisor.h"

namespace warplens::director::head_start {
namespace {

constexpr Seconds kLongestStartUp{60};
// A GPU that is still busy would keep the gate closed for a launch that may be on its way.
constexpr Seconds kWaitForIdleGpu{0.005};

struct HeadStart {
  std::mutex mutex;  // held while it acts
  bool is_over = false;
  Clock::time_point began = Clock::now();
  // Of the first call since it last looked.
  std::atomic<uint64_t> called_at{0};
  std::atomic<uint32_t> caller{0};
};

enum class Session { kNotBegun, kUnused, kUnusedTooLong, kSettled };

// The caller holds the state's mutex, or has a turn.
Session session_in(const State& state) {
  for (auto& [index, device] : state.devices) {
    if (device.counters && device.counters->is_ahead())
      return device.counters->is_idle() ? Session::kUnusedTooLong : Session::kUnused;
    if (device.counters || device.failed) return Session::kSettled;
  }
  return Session::kNotBegun;
}

void change_session(State& state, CUcontext context, bool wanted) {
  CurrentContext current(context);
  CUdevice device;
  CALL(cuCtxGetDevice, &device);
  if (!settings().selects(device)) return;
  with_counters(state, device, [&](Counters& counters) {
    wanted ? counters.begin_ahead(context) : counters.end_session();
  });
  // What CUPTI has freed on this thread, the program's threads would never use again.
  malloc_trim(0);
}

// Returns false once there is nothing more to do.
bool follow_supervisor(HeadStart& own, State& state) {
  auto now = [&] {
    Gate::Inside inside(state.gate);
    std::lock_guard lock(state.mutex);
    return session_in(state);
  };
  Session session = now();
  if (session == Session::kSettled) return false;
  if (session == Session::kNotBegun && Clock::now() - own.began > kLongestStartUp) return false;
  bool wanted = session != Session::kUnusedTooLong &&
                supervisor::ask<SessionWish>(Json("quiet").add("work", hooks::work())).is_wanted;
  if (wanted == (session != Session::kNotBegun) || own.called_at) return true;

  Unrecorded unrecorded;
  Gate::Inside inside(state.gate);
  Turn turn(state, kWaitForIdleGpu);
  if (CUcontext context = contexts::only(); turn && context && session_in(state) == session)
    change_session(state, context, wanted);
  if (own.called_at) record_pause({own.called_at, timestamp(), PauseReason::kSession, own.caller});
  return true;
}

}  // namespace

void note_call() {
  HeadStart& own = per_recording<HeadStart>();
  if (own.called_at.load(std::memory_order_relaxed)) return;
  own.caller = thread_id();
  own.called_at = timestamp();
}

void take_if_quiet() {
  HeadStart& own = per_recording<HeadStart>();
  std::lock_guard lock(own.mutex);
  if (own.is_over || own.called_at.exchange(0) || !contexts::only()) return;
  own.is_over = true;  // in case the supervisor is gone
  own.is_over = !follow_supervisor(own, per_recording<State>());
}

void cancel() {
  HeadStart& own = per_recording<HeadStart>();
  std::lock_guard lock(own.mutex);
  own.is_over = true;
}

}  // namespace warplens::director::head_start
