#include "io/answers.h"

#include <nlohmann/json.hpp>

#include "base/settings.h"

template <>
struct nlohmann::adl_serializer<warplens::Seconds> {
  static void from_json(const json& nanoseconds, warplens::Seconds& time) {
    time = std::chrono::nanoseconds(nanoseconds.get<int64_t>());
  }
};

namespace warplens {

#define READ_FIELDS(Type, ...)                                                   \
  void from_json(const nlohmann::json& nlohmann_json_j, Type& nlohmann_json_t) { \
    NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(NLOHMANN_JSON_FROM, __VA_ARGS__))   \
  }

NLOHMANN_JSON_SERIALIZE_ENUM(ReplayMode, {{ReplayMode::kAuto, "auto"},
                                          {ReplayMode::kRotate, "rotate"},
                                          {ReplayMode::kKernel, "kernel"}})
NLOHMANN_JSON_SERIALIZE_ENUM(PassKind, {{PassKind::kHardware, "hardware"},
                                        {PassKind::kPatching, "patching"},
                                        {PassKind::kStalls, "stalls"},
                                        {PassKind::kInstructions, "instructions"}})

void from_json(const nlohmann::json&, Acknowledgement&) {}
READ_FIELDS(FunctionFacts, selected, collective, from_framework, from_autotuner,
            process_has_autotuner)
READ_FIELDS(ChipNeeds, availability_file)
READ_FIELDS(PassFiles, kind, sees_cache, gauges, is_optional, config_file, prefix_file, metrics)
READ_FIELDS(PassList, passes, chain_file, instruction_metrics)
READ_FIELDS(Needless, passes)
READ_FIELDS(Condition, feature, values)
READ_FIELDS(TargetOrder, shape, conditions, function, device, in_graph, least_threads, most_threads,
            other_shapes, needs, chance, gap, since_seen, gauged_launch, rare, follows, in_bursts,
            replayed, duration)
READ_FIELDS(Plan, devices_to_start, launches_until_next, launches_until_earliest, minds_new_shapes,
            launches_meanwhile, targets)
READ_FIELDS(Settings, cupti_path, counting, filtering, from_start, count_timed, replay, skip, count,
            wait, budget, devices, window_start, window_end, each_launch, cold_cache,
            by_repetitions, sampling, notes_calls, source, range_profiler)

template <class Answer>
Answer parse_answer(const std::string& line) {
  return nlohmann::json::parse(line).get<Answer>();
}

template Acknowledgement parse_answer(const std::string&);
template FunctionFacts parse_answer(const std::string&);
template ChipNeeds parse_answer(const std::string&);
template PassList parse_answer(const std::string&);
template Needless parse_answer(const std::string&);
template Plan parse_answer(const std::string&);
template Settings parse_answer(const std::string&);

}  // namespace warplens
