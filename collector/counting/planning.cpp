#include "counting/planning.h"

#include <algorithm>
#include <utility>

#include "io/pauses.h"
#include "io/supervisor.h"
#include "trace/catalogue.h"
#include "trace/trace.h"

namespace warplens::director {
namespace {

constexpr uint32_t kLaunchesOfAShape = 3, kLaunchesOfAFunction = 8;
// A model's set-up repeats a few kernels, which are no reason to start the counters.
constexpr uint32_t kLaunchesIfSaved = 32;
constexpr Seconds kPlanningAllowance{0.5};
constexpr double kPlanningShare = 0.02;
constexpr Seconds kIdleSession{1};
constexpr int64_t kLaunchesBetweenLooks = 16;

std::vector<uint64_t> started_devices(const State& state) {
  std::vector<uint64_t> started;
  for (auto& [index, device] : state.devices) {
    if (device.counters || device.failed) started.push_back(index);
  }
  return started;
}

Json question(const State& state) {
  return Json("plan")
      .add("started_devices", started_devices(state))
      .add("saved_launches", state.replay.launches_due(false))
      .add("led_in_launches", state.replay.launches_due(true))
      .add("launches_since_growth", state.launches - state.planning.grown_at)
      .add("paused_ns", static_cast<int64_t>(time_paused().count() * 1e9));
}

Plan ask(State& state) {
  Pause pause(PauseReason::kSupervisor);
  auto started = Clock::now();
  Plan answer = supervisor::ask<Plan>(question(state));
  // The first answers wait for the supervisor's own start.
  if (!started_devices(state).empty()) state.planning.spent += Clock::now() - started;
  return answer;
}

void schedule_next(Planning& planning, const Plan& answer, int64_t asked_at) {
  planning.next = asked_at + answer.launches_until_next;
  planning.earliest = asked_at + answer.launches_until_earliest;
  planning.minds_new_shapes = answer.minds_new_shapes;
  planning.meanwhile = answer.launches_meanwhile;
}

void post(State& state) {
  supervisor::post(question(state));
  Planning& planning = state.planning;
  planning.posted_at = planning.looked_at = state.launches;
  planning.next = planning.earliest = state.launches + planning.meanwhile;
}

bool is_time_to_collect(Planning& planning, int64_t now) {
  if (now >= planning.next) return true;
  if (now < planning.looked_at + kLaunchesBetweenLooks) return false;
  planning.looked_at = now;
  return supervisor::has_begun_to_answer();
}

// A plan that has orders falls due at once.
void collect(Planning& planning, int64_t now) {
  Pause pause(PauseReason::kSupervisor);
  int64_t asked_at = *std::exchange(planning.posted_at, std::nullopt);
  planning.meanwhile = 0;
  planning.next = INT64_MAX;  // in case the supervisor is gone
  auto answer = parse_answer<Plan>(supervisor::collect());
  if (answer.targets.empty() && answer.devices_to_start.empty())
    return schedule_next(planning, answer, asked_at);
  planning.collected = std::move(answer);
  planning.next = now;
}

void follow(State& state, Plan answer) {
  if (!answer.devices_to_start.empty()) {
    for (int device : answer.devices_to_start) with_counters(state, device, [](Counters&) {});
    state.planning.meanwhile = answer.launches_meanwhile;
    if (state.planning.meanwhile && state.rotation.has_nothing_left()) return post(state);
    answer = ask(state);
  }
  schedule_next(state.planning, answer, state.launches);
  int first_patching = INT_MAX;
  for (auto& [index, device] : state.devices) {
    if (device.counters && !device.failed)
      first_patching = std::min(first_patching, device.counters->first_patching());
  }
  state.rotation.follow(answer, state.launches, first_patching);
}

}  // namespace

bool plan_due(State& state, const Shape& shape) {
  Planning& planning = state.planning;
  if (settings().by_repetitions || settings().each_launch) return false;
  if (planning.posted_at && is_time_to_collect(planning, state.launches))
    collect(planning, state.launches);
  if (state.launches >= planning.next || state.replay.falls_due()) return true;
  if (state.launches < planning.earliest) return false;
  auto has_repeated = [&](const Progress& progress, uint32_t launches) {
    return !progress.planned && progress.selected_launches >= launches &&
           (progress.selected_launches >= kLaunchesIfSaved || !state.replay.holds_for_exit(shape));
  };
  bool is_new = has_repeated(shape.function->namesake->progress, kLaunchesOfAFunction) ||
                ((planning.minds_new_shapes || !shape.function->namesake->progress.planned) &&
                 has_repeated(shape.progress, kLaunchesOfAShape));
  return is_new &&
         planning.spent < kPlanningAllowance + (Clock::now() - planning.started) * kPlanningShare;
}

void put_off_plan(State& state, Shape& shape) {
  // Something new has brought it forward.
  if (state.launches < state.planning.next) state.planning.meanwhile = 0;
  state.planning.next = 2 * state.launches;
  if (state.planning.collected) return;
  shape.progress.planned = shape.function->namesake->progress.planned = true;
}

void ask_again_if_new(Shape& shape) {
  for (Progress* progress : {&shape.progress, &shape.function->namesake->progress})
    progress->planned &= progress->selected_launches >= kLaunchesOfAShape;
}

void plan(State& state) {
  // Stalls must be sampled before rotation opens a counter pass.
  if (state.replay.is_overdue() || settings().source) run_replays(state, false);
  trace::flush();
  // Another thread's turn may have come first.
  if (state.planning.posted_at) collect(state.planning, state.launches);
  if (auto collected = std::exchange(state.planning.collected, std::nullopt)) {
    follow(state, *collected);
  } else {
    bool runs_on = state.planning.meanwhile && state.rotation.has_nothing_left();
    runs_on ? post(state) : follow(state, ask(state));
    catalogue::mark_planned();
  }
  for (auto& [index, device] : state.devices) {
    if (!device.counters || !device.counters->context()) continue;
    with_counters(state, index, [&](Counters& counters) {
      if (!state.rotation.awaited(counters.open_pass(counters.context()), state.launches))
        counters.end_pass();
      if (state.rotation.finished(state.launches) && !state.rotation.awaits_bursts() &&
          counters.idle_for(kIdleSession))
        counters.end_session();
    });
  }
}

}  // namespace warplens::director
