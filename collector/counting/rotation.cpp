#include "counting/rotation.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace warplens {
namespace {

constexpr uint32_t kFirstWordFeature = 64;
constexpr int64_t kLongestLeadIn = 32;
// Other passes feel the cache only through the duration, so they may lose an eighth of a round.
constexpr size_t kTakersPerLeadInLaunch = 8;

uint32_t feature_value(const Launch& launch, uint32_t feature) {
  if (feature < kHistories) return launch.record.history[feature];
  if (feature < kFirstWordFeature) return launch.record.ordinal % (feature - kHistories + 2);
  size_t word = feature - kFirstWordFeature;
  return word < launch.arguments.count ? launch.arguments.words[word] : 0;
}

bool meets_conditions(const Target& target, const Launch& launch) {
  return std::all_of(target.conditions.begin(), target.conditions.end(), [&](const Condition& c) {
    return std::binary_search(c.values.begin(), c.values.end(), feature_value(launch, c.feature));
  });
}

bool is_in_pool(const Target& pool, const Shape& shape) {
  return pool.device == shape.device && pool.in_graph == shape.in_graph &&
         pool.least_threads <= shape.threads && shape.threads <= pool.most_threads &&
         !std::binary_search(pool.other_shapes.begin(), pool.other_shapes.end(), shape.id);
}

// By the position alone, so that asking again gives the same answer.
bool is_drawn(double chance, int64_t position) {
  return chance >= 1 || hash_bytes(&position, sizeof position) < chance * UINT64_MAX;
}

bool is_expected(const Target& target, int64_t now) {
  return !target.follows && !target.is_stuck && now - target.last_seen <= 2 * target.gap;
}

}  // namespace

bool Target::lacks(int pass) const {
  return pass >= 0 && static_cast<size_t>(pass) < needs.size() && needs[pass];
}

void Target::received(int pass, int64_t now) {
  last_counted = now;
  if (lacks(pass)) --needs[pass], --remaining;
}

void Target::do_without(int pass) {
  if (lacks(pass)) remaining -= std::exchange(needs[pass], 0);
}

void Target::give_up() {
  remaining = 0;
  needs.assign(needs.size(), 0);
}

void Rotation::follow(const Plan& plan, int64_t now, int first_patching) {
  targets_.clear();
  by_shape_.clear();
  pools_by_function_.clear();
  first_patching_ = first_patching;
  for (const TargetOrder& order : plan.targets) targets_.push_back({order});
  for (Target& target : targets_) {
    target.remaining = std::accumulate(target.needs.begin(), target.needs.end(), size_t{0});
    target.last_seen = now - target.since_seen;
    target.replay_tried = target.replayed || target.is_pool();
    target.is_pool() ? pools_by_function_.emplace(target.function, &target)
                     : by_shape_.emplace(target.shape, &target);
  }
  find_period();
}

void Rotation::find_period() {
  period_ = 0;
  for (const Target& target : targets_) {
    if (target.remaining && !target.rare && !target.follows)
      period_ = std::max(period_, target.gap);
  }
}

void Rotation::let_followers_lead(int64_t now) {
  if (!finished(now)) return;
  for (Target& target : targets_) target.follows = false;
  find_period();
}

bool Rotation::awaits_bursts() const {
  return std::any_of(targets_.begin(), targets_.end(),
                     [](const Target& target) { return target.remaining && target.in_bursts; });
}

bool Rotation::has_nothing_left() const {
  return std::none_of(targets_.begin(), targets_.end(),
                      [](const Target& target) { return target.remaining; });
}

std::vector<Target*> Rotation::gauged_on(int device) {
  std::vector<Target*> gauged;
  for (Target& target : targets_) {
    if (target.device == device && target.gauged_launch != kNone) gauged.push_back(&target);
  }
  return gauged;
}

Target* Rotation::match(const Launch& launch) {
  const Shape& shape = *launch.shape;
  for (auto [entry, end] = by_shape_.equal_range(shape.id); entry != end; ++entry) {
    if (entry->second->remaining && meets_conditions(*entry->second, launch)) return entry->second;
  }
  for (auto [entry, end] = pools_by_function_.equal_range(shape.function->namesake->id);
       entry != end; ++entry) {
    if (entry->second->remaining && is_in_pool(*entry->second, shape)) return entry->second;
  }
  return nullptr;
}

int64_t Rotation::lead_in(int pass, bool sees_cache) const {
  int64_t affordable = launches_needing(pass) / kTakersPerLeadInLaunch;
  return std::min(kLongestLeadIn, sees_cache ? period_ : affordable);
}

bool Rotation::awaited(int pass, int64_t now) const {
  return std::any_of(targets_.begin(), targets_.end(), [&](const Target& target) {
    return target.lacks(pass) && !target.rare && is_expected(target, now) &&
           now <= std::max(counts_from_, target.last_counted) + 2 * period_;
  });
}

size_t Rotation::launches_needing(int pass) const {
  size_t launches = 0;
  for (const Target& target : targets_) launches += target.lacks(pass) ? target.needs[pass] : 0;
  return launches;
}

size_t Rotation::most_launches_of_a_pass() const {
  size_t passes = 0, most = 0;
  for (const Target& target : targets_) passes = std::max(passes, target.needs.size());
  for (size_t pass = 0; pass < passes; ++pass) most = std::max(most, launches_needing(pass));
  return most;
}

bool Rotation::finished(int64_t now) const {
  return std::none_of(targets_.begin(), targets_.end(), [&](const Target& target) {
    return target.remaining && is_expected(target, now);
  });
}

bool Rotation::awaits_hardware_pass(int64_t now) const {
  return std::any_of(targets_.begin(), targets_.end(), [&](const Target& target) {
    auto patching = target.needs.begin() + std::min<size_t>(first_patching_, target.needs.size());
    return !target.rare && is_expected(target, now) &&
           std::accumulate(target.needs.begin(), patching, 0);
  });
}

int Rotation::choose(const Target& target, int open_pass, int64_t now) const {
  if (!is_drawn(target.chance, now)) return kNoPass;
  if (target.lacks(open_pass)) return now < counts_from_ ? kNoPass : open_pass;
  if (target.follows || (!target.rare && awaited(open_pass, now))) return kNoPass;
  int best = kNoPass;
  size_t most = 0;
  for (int pass = 0; pass < static_cast<int>(target.needs.size()); ++pass) {
    if (!target.lacks(pass)) continue;
    if (pass >= first_patching_ && (best != kNoPass || awaits_hardware_pass(now))) break;
    if (size_t takers = launches_needing(pass); takers > most) best = pass, most = takers;
  }
  return best;
}

}  // namespace warplens
