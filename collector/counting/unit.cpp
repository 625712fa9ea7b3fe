#include "counting/unit.h"

#include "counting/planning.h"
#include "io/pauses.h"
#include "replay/repeatable.h"
#include "trace/catalogue.h"
#include "trace/timers.h"

namespace warplens::director {
namespace {

int open_pass(State& state, const Launch& launch) {
  auto& counters = state.devices[launch.shape->device].counters;
  return counters ? counters->open_pass(launch.context) : Counters::kNoPass;
}

bool has_pass(State& state, const Launch& launch, const Target* target) {
  int open = open_pass(state, launch);
  if (!settings().by_repetitions)
    return target && state.rotation.choose(*target, open, launch.position) != Rotation::kNoPass;
  const Repetitions& now = state.repetitions;
  return now.pass != Counters::kNoPass && !(now.is_lead_in && open == now.pass);
}

bool may_count(Launch& launch) {
  Shape* shape = launch.shape;
  uint32_t flags = launch.record.flags;
  if (!shape || !(flags & kSelected) || shape->function->facts.collective || shape->is_green)
    return false;
  if ((flags & kTimed) && catalogue::has_autotuner() && !settings().count_timed)
    return shape->note("timed"), false;
  if (contexts::any_capture()) return shape->note("capture"), false;
  return true;
}

// Shapes and functions last as long as the recording.
std::shared_ptr<Standing> borrowed(Standing& standing) {
  return {std::shared_ptr<void>(), &standing};
}

}  // namespace

Unit::Unit(std::vector<Launch>& nodes, std::shared_ptr<const Sequence> sequence,
           std::shared_ptr<Standing> standing, bool rotates)
    : first_(nodes.data()),
      end_(nodes.data() + nodes.size()),
      sequence_(std::move(sequence)),
      graph_standing_(std::move(standing)),
      rotates_(rotates) {}

void Unit::admit(State& state) {
  for (const Launch& launch : *this) {
    const Shape* shape = launch.shape;
    if (shape && shape->function->facts.from_autotuner && shape->launches == 1)
      timers::expect_candidate(shape->function->namesake->progress.selected_launches <= 1);
  }
  bool timed = timers::launch_is_timed();
  for (Launch& launch : *this) {
    if (timed) launch.record.flags |= kTimed;
    launch.position = launch.shape ? ++state.launches : state.launches;
    launch.countable = may_count(launch);
    if (launch.shape) ++state.repetitions.launches;
    if (!launch.countable) continue;
    if (!sequence_) state.replay.take_repeat(launch);
    Target* target = state.rotation.match(launch);
    if (!target) continue;
    if (target->follows) state.rotation.let_followers_lead(launch.position);
    target->last_seen = launch.position;
  }
}

const Sequence& Unit::repeatable_work() {
  if (!repeatable_) {
    repeatable_ = sequence_
                      ? up_to_last_kernels(*sequence_)
                      : Sequence{{{std::make_shared<Operation>(KernelCall::of(*first_)), {}}}};
  }
  return *repeatable_;
}

// A pool's shapes may never come again, so what its function has shown stands for them.
Standing& Unit::standing_of(const Launch& launch, const Target* target) const {
  if (graph_standing_) return *graph_standing_;
  Shape& shape = *launch.shape;
  return target && target->is_pool() && !shape.standing.outlasted.count() ? shape.function->standing
                                                                          : shape.standing;
}

Unit::Choice Unit::choose(State& state, const Launch& launch) {
  if (!launch.countable) return {{}, nullptr};
  Shape& shape = *launch.shape;
  Target* target = state.rotation.match(launch);
  bool& replay_tried = target && !target->is_pool() ? target->replay_tried : shape.replay_tried;
  Situation situation;
  situation.can_count = !state.devices[shape.device].failed;
  situation.standing = standing_of(launch, target);
  if (target && rotates_) situation.wanted_duration = target->duration;
  situation.has_pass = rotates_ && has_pass(state, launch, target);
  situation.replay_tried = replay_tried;
  if (considers_replay(settings(), situation)) {
    if (!verdict_) verdict_ = state.replay.verdict(shape, repeatable_work());
    situation.replay = *verdict_;
  }
  if (target) target->is_stuck = !rotates_ || is_left_alone(situation);
  Decision decision = decide(settings(), situation);
  if (decision.action != Action::kNone && time_paused() > settings().budget)
    decision = {Action::kNone, When::kSoon, true, "over-budget"};
  if (!decision.note.empty()) shape.note(decision.note);
  replay_tried |= decision.gives_up_replay;
  return {decision, target};
}

bool Unit::needs_turn(State& state) {
  bool any = false;
  for (Launch& launch : *this) {
    if (!launch.countable) continue;
    any = true;
    if (!plans_ && time_paused() <= settings().budget && (plans_ = plan_due(state, *launch.shape)))
      put_off_plan(state, *launch.shape);
    wanted_ |= choose(state, launch).action != Action::kNone;
  }
  if (plans_ || wanted_ || (any && settings().cold_cache)) return true;
  state.waiter_running |= any && standing_of(*first_, nullptr).may_wait_for_others();
  return false;
}

void Unit::missed_turn(State& state, bool timed_out) {
  std::lock_guard lock(state.mutex);
  state.planning.collected.reset();
  for (Launch& launch : *this) {
    if (launch.countable) launch.shape->note("busy");
  }
  if (!wanted_ || !timed_out) return;
  ++standing_of(*first_, nullptr).busy_drains;
  if (!graph_standing_) ++first_->shape->function->standing.busy_drains;
}

bool Unit::save(State& state, const std::vector<std::pair<Launch*, Choice>>& chosen) {
  When when = chosen.front().second.when;
  Replay::Job job{repeatable_work(), {}, first_->context, first_->sequence, when};
  for (auto [launch, choice] : chosen)
    job.kernels.push_back({launch->step, launch->shape, launch->record.correlation});
  // Saving needs no counters, so the supervisor can go on planning them meanwhile.
  try {
    if (state.replay.full_for(job.context)) run_replays(state, false);
    if (when == When::kSoon && state.replay.full_for(job.context))
      state.replay.discard(When::kAtExit);
    if (!state.replay.save(job)) return false;
  } catch (const Failure&) {
    return job.note("replay-failed"), false;
  }
  return true;
}

void Unit::undertake(State& state, Action action,
                     const std::vector<std::pair<Launch*, Choice>>& chosen) {
  Undertaking& undertaking = state.undertaking = {action};
  for (Launch& launch : *this) {
    if (launch.shape) undertaking.shapes.push_back(launch.shape);
  }
  for (auto [launch, choice] : chosen) {
    if (choice.target && (action == Action::kProbe || !choice.target->is_pool()))
      undertaking.targets.push_back(choice.target);
  }
  if (graph_standing_) {
    undertaking.standings = {graph_standing_};
  } else {
    undertaking.standings = {borrowed(first_->shape->standing),
                             borrowed(first_->shape->function->standing)};
  }
}

Action Unit::prepare(State& state) {
  state.undertaking = {};
  if (plans_) plan(state);
  // Another thread may have had its turn first, and a plan replaces the targets.
  verdict_.reset();
  std::map<Action, std::vector<std::pair<Launch*, Choice>>> chosen;
  for (Launch& launch : *this) {
    if (plans_ && launch.countable) ask_again_if_new(*launch.shape);
    Choice choice = choose(state, launch);
    chosen[choice.action].emplace_back(&launch, choice);
    if (choice.action != Action::kSave) continue;
    launch.shape->replay_tried = true;
    if (choice.target) choice.target->replay_tried = true;
  }
  state.waiter_running = first_->shape && standing_of(*first_, nullptr).may_wait_for_others();
  for (Action action : {Action::kSave, Action::kProbe}) {
    if (!chosen.count(action)) continue;
    if (action == Action::kSave && !save(state, chosen[action])) return Action::kNone;
    undertake(state, action, chosen[action]);
    return action;
  }
  return chosen.count(Action::kCount) ? Action::kCount : Action::kNone;
}

}  // namespace warplens::director
