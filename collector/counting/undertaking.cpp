#include "counting/undertaking.h"

#include <utility>

#include "counting/cache.h"
#include "io/pauses.h"

namespace warplens::director {
namespace {

constexpr int64_t kLaunchesOfALongProgram = 2000, kLeadInOfABurst = 8;
constexpr Seconds kLateness{0.08};
constexpr int kLateFactor = 20;

// Returns whether the launch is to go by uncounted, as a lead-in.
bool change_pass(State& state, Counters& counters, const Launch& launch, const Target* target,
                 int pass) {
  if (!target) {
    counters.begin_pass(launch.context, pass, state.repetitions.largest.launches);
    return state.repetitions.is_lead_in;
  }
  Rotation& rotation = state.rotation;
  // Other work would take the pass away from a rare launch, as another context may just have done.
  bool hurries = target->rare || counters.last_pass_is_empty();
  int64_t lead_in = hurries ? 0 : rotation.lead_in(pass, counters.sees_cache(pass));
  if (target->in_bursts) lead_in = std::min(lead_in, kLeadInOfABurst);
  counters.begin_pass(launch.context, pass, rotation.launches_needing(pass),
                      rotation.most_launches_of_a_pass());
  rotation.opened(launch.position, lead_in);
  return lead_in;
}

void drop_needless_passes(Rotation& rotation, const Counters& counters, int device) {
  std::vector<Target*> gauged = rotation.gauged_on(device);
  if (gauged.empty()) return;
  std::vector<uint64_t> launches;
  for (Target* target : gauged) launches.push_back(std::exchange(target->gauged_launch, kNone));
  auto needless = counters.needless(launches);
  for (size_t i = 0; i < gauged.size(); ++i) {
    for (int pass : needless.at(i)) {
      // One launch does not show a pool's busiest unit.
      if (counters.is_optional(pass) || !gauged[i]->is_pool()) gauged[i]->do_without(pass);
    }
  }
}

void end_count(State& state, const Undertaking& count, bool succeeded) {
  const Launch& launch = *count.launch;
  Target* target = count.targets.front();
  with_counters(state, launch.shape->device, [&](Counters& counters) {
    int pass = counters.open_pass(launch.context);
    counters.end_launch(launch.record.correlation, succeeded,
                        count.pass_is_new ? uint32_t{kDisturbed} : 0);
    if (!target) return;
    if (succeeded) target->received(pass, launch.position);
    if (succeeded && counters.gauges(pass)) target->gauged_launch = launch.record.correlation;
    Rotation& rotation = state.rotation;
    bool is_awaited = rotation.awaited(pass, launch.position);
    // A pass later, so that the supervisor has its answer ready.
    if (!is_awaited && !counters.gauges(pass))
      drop_needless_passes(rotation, counters, launch.shape->device);
    bool hurries = target->in_bursts && target->remaining && !is_awaited;
    if (rotation.launches_needing(pass) && !hurries) return;
    counters.end_pass();
    if (hurries) {
      // A burst is too short to spend one of its launches on each lead-in.
      int next = rotation.choose(*target, Counters::kNoPass, launch.position);
      if (next != Rotation::kNoPass) change_pass(state, counters, launch, target, next);
    }
    // A short program may soon want the session again, and starting one takes 0.15 s.
    if (state.launches > kLaunchesOfALongProgram && rotation.finished(launch.position) &&
        !rotation.awaits_bursts())
      counters.end_session();
  });
  if (target && !target->remaining && !target->is_pool()) state.replay.discard(*launch.shape);
}

Seconds time_allowed_alone(const Undertaking& watch) {
  // A tenth in auto mode, where a kernel that long would not fit the replay budget anyway.
  bool is_patient = settings().replay == ReplayMode::kKernel || settings().by_repetitions;
  Seconds allowed = is_patient ? settings().wait : settings().wait / 10;
  for (const Target* target : watch.targets) allowed += 2 * target->duration;
  return allowed;
}

// As XLA's delay kernel does, which holds the GPU for the host's next launch, for up to 0.1 s.
bool gave_up_waiting(const Undertaking& watch, Seconds took) {
  if (watch.action != Action::kProbe || watch.shapes.size() != 1 || watch.targets.empty())
    return false;
  Seconds usual = watch.targets.front()->duration;
  return usual.count() && took > kLateness + kLateFactor * usual;
}

void watch_alone(State& state, const Undertaking& watch, bool succeeded) {
  Pause pause(PauseReason::kWatching);
  Seconds limit = time_allowed_alone(watch);
  auto started = Clock::now();
  auto drain = succeeded ? contexts::drain(limit) : contexts::Drain::kStillBusy;
  Seconds took = Clock::now() - started;
  bool finished = drain == contexts::Drain::kIdle;
  bool waits = succeeded && !finished && drain != contexts::Drain::kFaulted;
  if (finished && gave_up_waiting(watch, took)) {
    // The first time may have been the host's fault.
    if (!std::exchange(watch.standings.front()->was_late, true)) return;
    finished = false, waits = true, limit = took;
  }
  for (const auto& standing : watch.standings) {
    standing->finishes_alone |= finished;
    if (waits) standing->outlasted = limit;
    if (finished) standing->time_alone = std::max(standing->time_alone, took);
  }
  for (Shape* shape : watch.shapes) {
    if (waits) shape->note("waits");
    // One shape that waits puts its whole function in doubt.
    if (waits) shape->function->standing = {false, {}, limit};
    if (finished) shape->standing.time_alone = std::max(shape->standing.time_alone, took);
  }
  if (finished)
    state.repetitions.largest.longest = std::max(state.repetitions.largest.longest, took);
  state.waiter_running |= waits;
  if (watch.action != Action::kSave || !state.replay.confirm(finished, took)) return;
  for (Target* target : watch.targets) target->give_up();
}

}  // namespace

bool begin_count(State& state, Launch& launch, Target* target) {
  bool begun = false;
  with_counters(state, launch.shape->device, [&](Counters& counters) {
    int open = counters.open_pass(launch.context);
    int pass =
        target ? state.rotation.choose(*target, open, launch.position) : state.repetitions.pass;
    if (pass >= static_cast<int>(counters.passes())) return;
    if (pass != open && change_pass(state, counters, launch, target, pass)) return;
    if (settings().cold_cache) cache::evict();
    Standing& standing = launch.shape->standing;
    if (target) standing.time_alone = std::max(standing.time_alone, target->duration);
    state.undertaking = {Action::kCount, &launch, pass != open, {}, {}, {target}};
    counters.begin_launch(*launch.shape);
    launch.record.flags |= kCounted;
    begun = true;
  });
  return begun;
}

void conclude(State& state, bool succeeded) {
  Undertaking undertaking = std::exchange(state.undertaking, {});
  undertaking.action == Action::kCount ? end_count(state, undertaking, succeeded)
                                       : watch_alone(state, undertaking, succeeded);
}

}  // namespace warplens::director
