#include "replay/replay.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <utility>

#include "base/settings.h"
#include "counting/cache.h"
#include "io/pauses.h"
#include "io/supervisor.h"
#include "replay/memory.h"
#include "replay/modules.h"
#include "replay/repeatable.h"
#include "trace/catalogue.h"
#include "trace/trace.h"

namespace warplens {
namespace {

// The rule of `--replay auto`; docs/counters.md states it for users.
constexpr size_t kMostBytes = size_t{4} << 30;
constexpr size_t kMostBytesAtExit = size_t{1} << 30;
constexpr size_t kMostBytesSavedForExit = size_t{6} << 30;
constexpr Seconds kBudget{20};
// A function with more shapes than this has changing ones, which rotation counts as a whole.
constexpr uint32_t kShapesOfASteadyFunction = 16;
constexpr Seconds kBudgetForChangingShapes{2};
constexpr Seconds kLongestDelay{1};
// A longer one, in every pass, would cost more than rotating through those that see the cache.
constexpr Seconds kLongestLeadIn{0.01};

constexpr size_t kUntrackedBytes = 64 << 20;  // module data and the driver's own
constexpr size_t kScalarStagingBytes = 1 << 20;
constexpr int kUsualPasses = 20;
constexpr Seconds kCountedLaunchCost{0.002};

size_t free_bytes() {
  size_t free = 0, total = 0;
  CALL(cuMemGetInfo_v2, &free, &total);
  return free;
}

Seconds unpaused_time() { return Clock::now().time_since_epoch() - time_paused(); }

size_t checkpoint_bytes() { return memory::bytes_in_use() + kUntrackedBytes; }

// A restore rewrites pinned and managed memory too, under any host thread that is using it. A
// framework always has idle pool threads and a few pinned scalars, which an explicit flag accepts.
bool endangers_host() {
  bool scalars_only = settings().replay == ReplayMode::kKernel && catalogue::has_framework();
  return memory::host_visible_bytes() > (scalars_only ? kScalarStagingBytes : 0) &&
         program_has_other_threads();
}

}  // namespace

void Replay::Job::note(std::string_view reason) const {
  for (const Kernel& kernel : kernels) kernel.shape->note(reason);
}

bool Replay::Job::counts(const Shape& shape) const {
  return std::any_of(kernels.begin(), kernels.end(),
                     [&](const Kernel& k) { return k.shape == &shape; });
}

Seconds Replay::time_left() const {
  Seconds of_all_pauses = settings().budget - time_paused();
  bool is_limited = settings().replay == ReplayMode::kAuto;
  return (is_limited ? std::min(of_all_pauses, kBudget - spent_) : of_all_pauses) - promised_;
}

ReplayVerdict Replay::verdict(const Shape& shape, const Sequence& work) const {
  auto refuse = [](std::string_view reason) { return ReplayVerdict{When::kSoon, reason}; };
  if (memory::any_shared()) return refuse("shared-memory");
  if (std::string_view why = why_not_repeatable(work, shape.device); !why.empty())
    return refuse(why);

  size_t bytes = memory::bytes_in_use();
  bool small =
      !outgrown_ && bytes <= kMostBytesAtExit && bytes_saved_for_exit_ < kMostBytesSavedForExit;
  if (settings().replay == ReplayMode::kAuto) {
    const Function& function = *shape.function;
    if (function.namesake->shapes_saved >= kShapesOfASteadyFunction &&
        spent_ + promised_ > kBudgetForChangingShapes)
      return refuse("many-shapes");
    if (function.facts.from_framework)
      return small ? ReplayVerdict{When::kAtExit} : refuse("framework");
    if (bytes > kMostBytes) return refuse("memory-in-use");
    if (time_left() < Seconds{0}) return refuse("budget");
  }
  if (!endangers_host()) return {};
  return small ? ReplayVerdict{When::kAtExit} : refuse("host-threads");
}

bool Replay::Saved::is_overdue() const {
  return when == When::kSoon && unpaused_time() - time > kLongestDelay;
}

bool Replay::is_overdue() const {
  return std::any_of(saved_.begin(), saved_.end(), std::mem_fn(&Saved::is_overdue));
}

bool Replay::falls_due() {
  auto first = std::find_if(saved_.begin(), saved_.end(),
                            [](const Saved& saved) { return saved.when == When::kSoon; });
  return first != saved_.end() && !first->fell_due && (first->fell_due = first->is_overdue());
}

std::vector<uint64_t> Replay::launches_due(bool only_led_in) const {
  std::vector<uint64_t> correlations;
  for (const Saved& saved : saved_) {
    if (saved.when != When::kSoon || (only_led_in && !saved.is_led_in)) continue;
    for (const Job::Kernel& kernel : saved.kernels) correlations.push_back(kernel.correlation);
  }
  return correlations;
}

bool Replay::has(When when) const {
  return std::any_of(saved_.begin(), saved_.end(),
                     [&](const Saved& saved) { return saved.when == when; });
}

bool Replay::holds_for_exit(const Shape& shape) const {
  return std::any_of(saved_.begin(), saved_.end(), [&](const Saved& saved) {
    return saved.when == When::kAtExit && saved.counts(shape);
  });
}

size_t Replay::bytes_held() const {
  return std::accumulate(saved_.begin(), saved_.end(), size_t{0},
                         [](size_t sum, const Saved& saved) { return sum + saved.bytes; });
}

bool Replay::full_for(CUcontext context) const {
  if (saved_.empty()) return false;
  return saved_.front().context != context || saved_.size() >= Counters::kMostRanges ||
         bytes_held() + checkpoint_bytes() > free_bytes() / 2;
}

std::string_view Replay::refusal_to_save(const Job& job) {
  if (!bind_checkpoints()) return "no-checkpoint-library";
  if (full_for(job.context)) return "no-room";
  if (has_side_effects(job.work)) return "side-effects";
  // One copy from before the launch, and one of the program's memory at the time of the replay.
  return 2 * checkpoint_bytes() > free_bytes() ? "no-room" : "";
}

bool Replay::save(Job job) {
  // First, since a pause counts only once it ends, and loading NVIDIA's libraries can prolong it.
  Seconds time = unpaused_time();
  if (std::string_view refusal = refusal_to_save(job); !refusal.empty())
    return job.note(refusal), false;
  Saved saved{std::move(job), time, checkpoint_bytes()};
  try {
    saved.before = std::make_unique<Checkpoint>(saved.context);
  } catch (const Failure&) {
    return saved.note("no-room"), false;
  }
  if (saved.when == When::kAtExit) bytes_saved_for_exit_ += saved.bytes;
  for (const Job::Kernel& kernel : saved.kernels) ++kernel.shape->function->namesake->shapes_saved;
  modules::scan_at_launches(true);
  saved_.push_back(std::move(saved));
  return true;
}

bool Replay::confirm(bool finished, Seconds duration) {
  Saved& saved = saved_.back();
  saved.duration = duration;
  saved.cost = (duration + kCountedLaunchCost * saved.kernels.size()) * kUsualPasses;
  modules::scan_at_launches(false);
  std::string_view refusal = why_not_after_launch(saved.work);
  if (refusal.empty() && saved.cost > time_left())
    refusal = saved.cost > settings().budget - time_paused() - promised_ ? "over-budget" : "budget";
  if (finished && refusal.empty()) {
    promised_ += saved.cost;
    return true;
  }
  if (finished) saved.note(refusal);
  abandoned_.push_back(std::move(saved));
  saved_.pop_back();
  return false;
}

void Replay::take_repeat(const Launch& launch) {
  // CUPTI cannot place the stall samples of a launch that follows an untraced one (H200, 13.0).
  if (saved_.empty() || settings().each_launch || settings().cold_cache || settings().source)
    return;
  Saved& last = saved_.back();
  if (last.sequence + 1 != launch.sequence || last.context != launch.context ||
      last.when != When::kSoon || !last.counts(*launch.shape) || last.duration > kLongestLeadIn)
    return;
  KernelCall call = KernelCall::of(launch);
  // The host may have written to memory that it shares between the two.
  if (call.words != last.work.steps.front().kernel()->words || memory::host_visible_bytes()) return;
  last.work.steps.push_back({std::make_shared<Operation>(std::move(call)), {}});
  last.kernels = {{1, launch.shape, launch.record.correlation}};
  last.is_led_in = true;
}

bool Replay::count(Saved& saved, Counters& counters, int pass, size_t& ranges_left, bool restored) {
  trace::Untraced untraced;
  auto kernel = saved.kernels.begin();
  CUresult result = CUDA_SUCCESS;
  for (uint32_t step = 0; step < saved.work.steps.size() && result == CUDA_SUCCESS; ++step) {
    if (kernel == saved.kernels.end() || kernel->step != step) {
      result = issue_in_order(saved.work.steps[step]);
      restored &= !saved.is_led_in;
      continue;
    }
    if (step) CALL(cuCtxSynchronize);
    if (counters.open_pass(saved.context) != pass) {
      counters.begin_pass(saved.context, pass, ranges_left);
      restored = true;
    }
    if (settings().cold_cache) cache::evict();
    counters.begin_launch(*kernel->shape);
    // On the default stream, since the program may have destroyed its own.
    result = issue(*saved.work.steps[step].operation, nullptr);
    uint32_t cache = std::exchange(restored, false) ? kDisturbed : saved.is_led_in * kLedIn;
    counters.end_launch(kernel++->correlation, result == CUDA_SUCCESS, kReplayed | cache);
    --ranges_left;
  }
  if (result != CUDA_SUCCESS) saved.note("replay-failed");
  CALL(cuCtxSynchronize);
  // What a graph does after its last kernel is not replayed.
  return result == CUDA_SUCCESS && saved.work.steps.size() == 1;
}

void Replay::run(Counters& counters, bool exiting) {
  if (!exiting && endangers_host()) {
    for (Saved& saved : saved_) saved.when = When::kAtExit;
  }
  auto waits = [&](const Saved& saved) { return saved.when == When::kAtExit && !exiting; };
  auto first_due = std::stable_partition(saved_.begin(), saved_.end(), waits);
  std::vector<Saved> due(std::make_move_iterator(first_due), std::make_move_iterator(saved_.end()));
  saved_.erase(first_due, saved_.end());
  if (due.empty()) return;

  auto started = Clock::now();
  CUcontext context = due.front().context;
  CurrentContext current(context);
  auto ranges = [&] {
    return std::accumulate(due.begin(), due.end(), size_t{0}, [](size_t sum, const Saved& saved) {
      return sum + saved.kernels.size();
    });
  };
  supervisor::tell(Json("replaying").add("kernels", ranges()));
  counters.begin_round();
  counters.begin_pass(context, 0, ranges());
  bool host_can_write = memory::host_visible_bytes() > 0;
  Checkpoint present(context);
  try {
    for (int pass = 0; pass < static_cast<int>(counters.passes()); ++pass) {
      if (counters.can_skip(pass)) continue;
      size_t ranges_left = ranges();
      if (pass) counters.begin_pass(context, pass, ranges_left);
      uint64_t next_in_sequence = 0;
      for (Saved& saved : due) {
        // A launch that directly followed the last one finds its memory ready, and its caches as
        // the program had them; a restore would fill the L2 with the copy's own dirty lines.
        bool restores = saved.sequence != next_in_sequence || host_can_write;
        if (restores) saved.before->restore();
        next_in_sequence =
            count(saved, counters, pass, ranges_left, restores) ? saved.sequence + 1 : 0;
      }
    }
  } catch (...) {
    present.restore();
    throw;
  }
  present.restore();
  CALL(cuCtxSynchronize);
  counters.end_pass();
  spent_ += Clock::now() - started;
  promised_ = {};
}

bool Replay::grow_to(size_t bytes) {
  outgrown_ |= bytes > kMostBytesAtExit;
  return !outgrown_;
}

void Replay::abandon() {
  for (Saved& saved : saved_) {
    saved.note("busy");
    abandoned_.push_back(std::move(saved));
  }
  saved_.clear();
  promised_ = {};
}

void Replay::leak_abandoned() {
  for (Saved& saved : abandoned_) static_cast<void>(saved.before.release());
  abandoned_.clear();
}

template <class Predicate>
void Replay::drop(Predicate predicate) {
  for (const Saved& saved : saved_) {
    if (predicate(saved)) promised_ -= std::min(promised_, saved.cost);
  }
  saved_.erase(std::remove_if(saved_.begin(), saved_.end(), predicate), saved_.end());
}

void Replay::discard(When when) {
  for (const Saved& saved : saved_) {
    if (saved.when != when) continue;
    bool frameworks = saved.kernels.front().shape->function->facts.from_framework;
    saved.note(when == When::kSoon ? "replay-failed" : frameworks ? "framework" : "host-threads");
  }
  drop([&](const Saved& saved) { return saved.when == when; });
}

void Replay::discard(const Shape& shape) {
  for (Saved& saved : saved_) {
    if (saved.when != When::kAtExit) continue;
    auto is_done = [&](const Job::Kernel& kernel) { return kernel.shape == &shape; };
    saved.kernels.erase(std::remove_if(saved.kernels.begin(), saved.kernels.end(), is_done),
                        saved.kernels.end());
  }
  drop([](const Saved& saved) { return saved.kernels.empty(); });
}

}  // namespace warplens
