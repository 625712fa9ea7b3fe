#include "counting/counters.h"

#include <algorithm>
#include <fstream>
#include <iterator>
#include <utility>

#include "base/settings.h"
#include "counting/watchdog.h"
#include "cuda/partitions.h"
#include "io/pauses.h"
#include "io/spool.h"
#include "io/supervisor.h"
#include "trace/trace.h"

namespace warplens {
namespace {

uint32_t next_image_id;

struct ResumeTracing {
  ~ResumeTracing() {
    watchdog::rest();
    trace::resume_kernels();
    begin_pause(PauseReason::kOther);
  }
};

std::string path_of(const std::string& name) { return spool::folder() + "/" + name; }

std::string read_file(const std::string& name) {
  if (name.empty()) return {};
  std::string path = path_of(name);
  std::ifstream file(path, std::ios::binary);
  if (!file) throw Failure("open", path);
  return {std::istreambuf_iterator<char>(file), {}};
}

Json describe_support(int device, std::string& chip_name) {
  partitions::refuse_mps(device);
  bind_counters();
  PARAMS(CUpti_Profiler_Initialize_Params, initialise);
  CALL(cuptiProfilerInitialize, &initialise);
  PARAMS(CUpti_Profiler_DeviceSupported_Params, support);
  support.cuDevice = device;
  support.api = CUPTI_PROFILER_RANGE_PROFILING;
  CALL(cuptiProfilerDeviceSupported, &support);
  bool supported = support.isSupported == CUPTI_PROFILER_CONFIGURATION_SUPPORTED;
  PARAMS(CUpti_Device_GetChipName_Params, chip);
  chip.deviceIndex = device;
  if (supported) CALL(cuptiDeviceGetChipName, &chip);
  chip_name = chip.pChipName ? chip.pChipName : "";
  return Json("chip")
      .add("device", device)
      .add("chip", chip_name)
      .add("supported", supported)
      .add("architecture", int{support.architecture})
      .add("sli", int{support.sli})
      .add("vgpu", int{support.vGpu})
      .add("confidential", int{support.confidentialCompute})
      .add("cmp", int{support.cmp})
      .add("wsl", int{support.wsl});
}

void write_availability(const std::string& path) {
  PARAMS(CUpti_Profiler_GetCounterAvailability_Params, query);
  CALL(cuptiProfilerGetCounterAvailability, &query);
  std::string image(query.counterAvailabilityImageSize, '\0');
  query.pCounterAvailabilityImage = reinterpret_cast<uint8_t*>(image.data());
  CALL(cuptiProfilerGetCounterAvailability, &query);
  std::ofstream(path, std::ios::binary) << image;
}

}  // namespace

Counters::Counters(int device, std::optional<Repetition> repetition)
    : device_(device),
      repetition_(repetition),
      most_ranges_(
          std::clamp<size_t>(repetition ? repetition->launches : kMostRanges, 1, kMostRanges)) {
  Pause starting(PauseReason::kSession);
  Json support = describe_support(device, chip_);
  spool::event(support);
  Pause asking(PauseReason::kSupervisor);
  // Asking the hardware which counters it has is slow, so the supervisor says when it must know.
  std::string availability = supervisor::ask<ChipNeeds>(support).availability_file;
  if (!availability.empty()) write_availability(path_of(availability));
  auto list = supervisor::ask<PassList>(Json("passes").add("device", device));
  for (const PassFiles& pass : list.passes) {
    passes_.push_back({pass.kind, pass.sees_cache, pass.gauges, pass.is_optional,
                       read_file(pass.config_file), read_file(pass.prefix_file), pass.metrics});
    first_counted_ += pass.kind == Kind::kStalls;
  }
  chain_ = read_file(list.chain_file);
  instruction_metrics_ = list.instruction_metrics;
}

int Counters::first_patching() const {
  auto patches = [](const CounterPass& pass) {
    return pass.kind == Kind::kPatching || pass.kind == Kind::kInstructions;
  };
  return std::find_if(passes_.begin(), passes_.end(), patches) - passes_.begin();
}

std::vector<std::vector<int>> Counters::needless(const std::vector<uint64_t>& launches) const {
  Pause pause(PauseReason::kSupervisor);
  Json question = Json("needless").add("device", device_).add("launches", launches);
  try {
    return supervisor::ask<Needless>(question).passes;
  } catch (const Failure&) {
    // What is counted without a supervisor can still be recovered.
    return std::vector<std::vector<int>>(launches.size());
  }
}

bool Counters::can_skip(int pass) {
  if (!is_optional(pass) || gauged_.empty()) return false;
  if (!skippable_) {
    end_pass();
    skippable_ = needless(gauged_);
  }
  return std::all_of(skippable_->begin(), skippable_->end(), [&](const std::vector<int>& passes) {
    return std::count(passes.begin(), passes.end(), pass);
  });
}

int Counters::open_pass(CUcontext context) const {
  return context == context_ && ranges_ < capacity_ ? pass_ : kNoPass;
}

void Counters::begin_counter_pass(CUcontext context, int pass, size_t later_ranges) {
  if (route_) return route_->begin_pass(context, pass, capacity_, later_ranges);
  try {
    if (settings().range_profiler) throw Failure("WARPLENS_RANGE_PROFILER", "set");
    route_ = pass_route(passes_, chain_, most_ranges_);
    route_->begin_pass(context, pass, capacity_, later_ranges);
  } catch (const Failure& first) {
    // No route gets past these.
    if (first.cupti_result == CUPTI_ERROR_HARDWARE_BUSY ||
        first.cupti_result == CUPTI_ERROR_INSUFFICIENT_PRIVILEGES)
      throw;
    try {
      if (route_) route_->end_session();
      route_ = range_route(passes_);
      route_->begin_pass(context, pass, capacity_, later_ranges);
    } catch (const Failure&) {
      if (!settings().range_profiler) throw first;
      throw;
    }
    spool::event(Json("slow_route").add("device", device_).add("message", first.what()));
  }
}

void Counters::write_image(int pass, uint32_t ranges) {
  std::string_view image = route_->take_image();
  ImageHeader header{image_id_, static_cast<uint32_t>(device_),
                     static_cast<uint32_t>(pass - first_counted_), ranges, aligned(image.size())};
  spool::flush();  // an image's counts come first
  spool::append(spool::kImages, &header, sizeof header, image.data(), header.size);
  spool::flush();
  supervisor::tell(Json("image"));
}

void Counters::begin_pass(CUcontext context, int pass, size_t ranges, size_t later_ranges) {
  Kind kind = passes_.at(pass).kind;
  if (reader_ && context == context_ && passes_[pass_].kind == kind) {
    pass_ = pass;
    return;
  }
  Pause pause(PauseReason::kPass);
  end_pass();
  ranges_ = 0;
  if (kind == Kind::kStalls || kind == Kind::kInstructions) {
    end_session();
    reader_ = kind == Kind::kStalls
                  ? instructions::stall_reader(
                        context, repetition_ ? std::optional(repetition_->longest) : std::nullopt)
                  : instructions::metric_reader(context, device_, chip_, instruction_metrics_);
    context_ = context;
    capacity_ = UINT32_MAX;
    image_id_ = kNone;
    pass_ = pass;
    return;
  }
  capacity_ = std::clamp<size_t>(ranges, 1, most_ranges_);
  context_ = context;
  begin_counter_pass(context, pass, later_ranges);
  pass_ = pass;
  image_id_ = next_image_id++;
}

void Counters::begin_launch(const Shape& shape) {
  begin_pause(passes_[pass_].kind == Kind::kHardware ? PauseReason::kCounting
                                                     : PauseReason::kPatching);
  watchdog::watch(shape, watchdog::Stage::kPausingTrace);
  try {
    trace::pause_kernels();
  } catch (const Failure&) {
    watchdog::rest();
    throw;
  }
  watchdog::watch(shape, watchdog::Stage::kLaunch);
  try {
    reader_ ? reader_->before_launch(shape) : route_->before_launch();
  } catch (const Failure&) {
    ResumeTracing resume;
    throw;
  }
}

void Counters::end_launch(uint32_t correlation, bool launched, uint32_t flags) {
  ResumeTracing resume;
  reader_ ? reader_->after_launch(correlation) : route_->after_launch();
  last_used_ = Clock::now();
  bool is_alone = !reader_ && route_->has_an_image_per_launch();
  if (launched) {
    spool::append(spool::kCounts,
                  CountRecord{correlation, static_cast<uint32_t>(pass_), image_id_,
                              is_alone ? 0 : ranges_, flags | is_alone * kRangeProfiler});
    ++ranges_;
    if (gauges(pass_)) gauged_.push_back(correlation);
  }
  if (!is_alone) return;
  write_image(pass_, launched);
  image_id_ = next_image_id++;
}

void Counters::end_pass() {
  if (pass_ == kNoPass) return;
  Pause pause(PauseReason::kPass);
  int pass = std::exchange(pass_, kNoPass);
  CurrentContext current(context_);
  if (auto reader = std::move(reader_)) {
    if (!repetition_ || passes_[pass].kind != Kind::kStalls) return;
    // Tracing resumed while PC sampling was still enabled, and left no record afterwards (H100).
    trace::pause_kernels();
    reader.reset();
    return trace::resume_kernels();
  }
  if (!route_->has_an_image_per_launch()) write_image(pass, ranges_);
}

void Counters::end_session() {
  if (!context_) return;
  end_pass();
  context_ = nullptr;
  if (route_) route_->end_session();
}

}  // namespace warplens
