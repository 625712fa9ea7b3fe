// What must happen, on an idle GPU, before the program does something other than launch.
#include <dlfcn.h>

#include <algorithm>
#include <utility>

#include "counting/cache.h"
#include "counting/direction.h"
#include "graphs/swap.h"
#include "io/spool.h"
#include "replay/memory.h"
#include "trace/catalogue.h"

namespace warplens::director {
namespace {

constexpr double kNoticeableGrowth = 1.05;

// Runs `work` on an idle GPU if `needed` says so.
template <class Needed, class Work>
bool when_idle(Needed needed, Work work) {
  State& state = per_recording<State>();
  if (std::lock_guard lock(state.mutex); !needed(state)) return true;
  Turn turn(state);
  if (turn) work(state);
  return bool(turn);
}

bool has_saved(const State& state) {
  return state.replay.has(When::kSoon) || state.replay.has(When::kAtExit);
}

void abandon_saved() {
  State& state = per_recording<State>();
  std::lock_guard lock(state.mutex);
  state.replay.abandon();
}

bool python_is_exiting() {
  for (const char* name : {"Py_IsFinalizing", "_Py_IsFinalizing"}) {
    if (void* function = dlsym(RTLD_DEFAULT, name)) return reinterpret_cast<int (*)()>(function)();
  }
  return false;
}

void wind_down(bool exiting) {
  auto has_work = [](const State& state) { return has_saved(state) || !state.devices.empty(); };
  bool idle = when_idle(has_work, [&](State& state) {
    run_replays(state, exiting);
    state.replay.discard(When::kAtExit);
    for (auto& [index, device] : state.devices) {
      if (!device.counters) continue;
      with_counters(state, index, [](Counters& counters) { counters.end_session(); });
    }
    cache::release();
    graphs::swap::release();
  });
  if (!idle) abandon_saved();
}

}  // namespace

void timing_started() {
  // An autotuner's first, untimed call saved a launch; its replay must not fall into the timing.
  when_idle(
      [](const State& state) {
        return catalogue::has_autotuner() && state.replay.has(When::kSoon);
      },
      [](State& state) { run_replays(state, false); });
}

void before_copy() {
  when_idle([](const State& state) { return state.replay.is_overdue() && !state.waiter_running; },
            [](State& state) { run_replays(state, false); });
}

void before_capture() {
  when_idle(
      [](const State& state) { return state.replay.has(When::kSoon) && !state.waiter_running; },
      [](State& state) { run_replays(state, false); });
}

void before_allocation(size_t bytes) {
  size_t total = memory::bytes_in_use() + bytes;
  auto in_the_way = [&](State& state) {
    if (total > kNoticeableGrowth * state.planning.grown_to)
      state.planning.grown_at = state.launches, state.planning.grown_to = total;
    return state.replay.has(When::kSoon) ||
           (!state.replay.grow_to(total) && state.replay.has(When::kAtExit));
  };
  bool idle = when_idle(in_the_way, [&](State& state) {
    run_replays(state, false);
    if (!state.replay.grow_to(total)) state.replay.discard(When::kAtExit);
  });
  if (!idle) abandon_saved();
}

void before_release() {
  bool idle = when_idle(has_saved, [](State& state) {
    run_replays(state, python_is_exiting());
    state.replay.discard(When::kAtExit);
  });
  if (!idle) abandon_saved();
}

void before_context_ends() { wind_down(python_is_exiting()); }

Repetition begin_repetition(int pass) {
  Gate::Inside inside(gate());
  State& state = per_recording<State>();
  Turn turn(state);
  std::lock_guard lock(state.mutex);
  Repetitions& now = state.repetitions;
  now.largest.launches = std::max(now.largest.launches, std::exchange(now.launches, 0));
  bool is_new = std::exchange(now.pass, std::max(pass, Counters::kNoPass)) != pass;
  bool exists = pass < 0, sees_cache = false, is_needed = pass < 0;
  for (auto& [index, device] : state.devices) {
    // If the GPU stays busy the counters cannot start, and the launches that follow are noted.
    if (pass < 0 || (!turn && !device.counters)) continue;
    with_counters(state, index, [&](Counters& counters) {
      if (pass >= static_cast<int>(counters.passes())) return;
      exists = true;
      is_needed |= !turn || !counters.can_skip(pass);
      sees_cache |= counters.sees_cache(pass);
    });
  }
  now.is_lead_in = is_new && sees_cache && !settings().cold_cache;
  if (!exists) return Repetition::kNoSuchPass;
  if (!is_needed) return Repetition::kNeedless;
  spool::event(
      Json("call").add("pass", pass).add("lead_in", now.is_lead_in).add("time", timestamp()));
  return now.is_lead_in ? Repetition::kLeadIn : Repetition::kPlain;
}

bool has_results_pending() {
  Gate::Inside inside(gate());
  State& state = per_recording<State>();
  std::lock_guard lock(state.mutex);
  return has_saved(state) ||
         std::any_of(state.devices.begin(), state.devices.end(), [](auto& entry) {
           return entry.second.counters && entry.second.counters->has_open_pass();
         });
}

void exiting() {
  Gate::Inside inside(gate());
  wind_down(true);
}

}  // namespace warplens::director
