#include "counting/instructions.h"

#include <algorithm>
#include <cmath>
#include <fstream>
#include <map>
#include <mutex>
#include <set>
#include <utility>

#include "io/spool.h"

#define SIZED(type, variable) \
  type variable{};            \
  variable.size = type##Size

namespace warplens::instructions {
namespace {

// The period is a power of two of cycles. Aim for this many samples from each SM in a launch.
constexpr double kSamplesPerSm = 2000, kUsualHertz = 1.5e9;
constexpr int kShortestPeriod = 7, kLongestPeriod = 31;
constexpr size_t kInstructionsPerRead = 4096;
constexpr size_t kHardwareBufferBytes = 64 << 20;

struct Seen {
  std::mutex mutex;
  std::set<uint32_t> modules;
  std::map<std::string, uint32_t> names;
};

uint32_t name_id(const char* text) {
  auto& names = per_recording<Seen>().names;
  auto [entry, is_new] = names.try_emplace(text ? text : "", names.size());
  if (is_new) spool::event(Json("name").add("text", entry->first));
  return entry->second;
}

class StallReader : public Reader {
 public:
  StallReader(CUcontext context, std::optional<Seconds> longest)
      : context_(context), longest_(longest) {}
  ~StallReader() override { disable(); }

  // Stalls come first, so a failure here must not end the counting.
  void before_launch(const Shape& shape) override try {
    if (failed_) return;
    if (!enabled_) enable(longest_.value_or(shape.standing.time_alone));
    SIZED(CUpti_PCSamplingStartParams, start);
    start.ctx = context_;
    CALL(cuptiPCSamplingStart, &start);
  } catch (const Failure& error) {
    failed_ = true;
    disable();
    spool::event(Json("stalls_error").add("message", error.what()));
  }

  void after_launch(uint32_t correlation) override {
    if (failed_) return;
    CALL(cuCtxSynchronize);
    SIZED(CUpti_PCSamplingStopParams, stop);
    stop.ctx = context_;
    CALL(cuptiPCSamplingStop, &stop);
    uint64_t taken = 0, dropped = 0, unplaced = 0;
    CUpti_PCSamplingData& data = ours_.data;
    do {
      SIZED(CUpti_PCSamplingGetDataParams, get);
      get.ctx = context_;
      get.pcSamplingData = &data;
      CALL(cuptiPCSamplingGetData, &get);
      taken += data.totalSamples;
      dropped += data.droppedSamples;
      unplaced += data.nonUsrKernelsTotalSamples;
      for (size_t i = 0; i < data.totalNumPcs; ++i) write(correlation, data.pPcData[i]);
    } while (data.totalNumPcs && (data.remainingNumPcs || cuptis_.data.totalNumPcs));
    spool::event(
        Json("stalls").add("taken", taken).add("dropped", dropped).add("unplaced", unplaced));
    if (!longest_) disable();
  }

 private:
  struct Buffer {
    CUpti_PCSamplingData data{};
    std::vector<CUpti_PCSamplingPCData> instructions;
    std::vector<CUpti_PCSamplingStallReason> stalls;

    void allocate(size_t count, size_t reasons) {
      data = {};
      instructions.resize(count);
      stalls.resize(count * reasons);
      for (size_t i = 0; i < count; ++i) {
        instructions[i].size = sizeof instructions[i];
        instructions[i].stallReason = &stalls[i * reasons];
      }
      data.size = sizeof data;
      data.collectNumPcs = count;
      data.pPcData = instructions.data();
    }
  };

  std::vector<uint32_t> list_reasons() {
    size_t count = 0;
    SIZED(CUpti_PCSamplingGetNumStallReasonsParams, number);
    number.ctx = context_;
    number.numStallReasons = &count;
    CALL(cuptiPCSamplingGetNumStallReasons, &number);
    std::vector<uint32_t> indices(count);
    std::vector<char> text(count * CUPTI_STALL_REASON_STRING_SIZE);
    std::vector<char*> names;
    for (size_t i = 0; i < count; ++i) names.push_back(&text[i * CUPTI_STALL_REASON_STRING_SIZE]);
    SIZED(CUpti_PCSamplingGetStallReasonsParams, reasons);
    reasons.ctx = context_;
    reasons.numStallReasons = count;
    reasons.stallReasonIndex = indices.data();
    reasons.stallReasons = names.data();
    CALL(cuptiPCSamplingGetStallReasons, &reasons);
    for (size_t i = 0; i < count; ++i) reason_ids_[indices[i]] = name_id(names[i]);
    return indices;
  }

  // All attributes at once: samples had no addresses when the period was set later (CUPTI 13.0).
  void enable(Seconds duration) {
    SIZED(CUpti_PCSamplingEnableParams, enable);
    enable.ctx = context_;
    CALL(cuptiPCSamplingEnable, &enable);
    enabled_ = true;
    std::vector<uint32_t> indices = list_reasons();
    for (Buffer* buffer : {&cuptis_, &ours_})
      buffer->allocate(kInstructionsPerRead, indices.size());
    double cycles = std::max(duration.count() * kUsualHertz / kSamplesPerSm, 1.0);
    decltype(CUpti_PCSamplingConfigurationInfo::attributeData) period{}, reasons{}, mode{},
        buffer{}, hardware{}, control{};
    period.samplingPeriodData = {
        std::clamp<uint32_t>(std::log2(cycles), kShortestPeriod, kLongestPeriod)};
    reasons.stallReasonData = {indices.size(), indices.data()};
    mode.collectionModeData = {CUPTI_PC_SAMPLING_COLLECTION_MODE_KERNEL_SERIALIZED};
    buffer.samplingDataBufferData = {&cuptis_.data};
    hardware.hardwareBufferSizeData = {kHardwareBufferBytes};
    control.enableStartStopControlData = {1};
    CUpti_PCSamplingConfigurationInfo attributes[] = {
        {CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_SAMPLING_PERIOD, {}, period},
        {CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_STALL_REASON, {}, reasons},
        {CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_COLLECTION_MODE, {}, mode},
        {CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_SAMPLING_DATA_BUFFER, {}, buffer},
        {CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_HARDWARE_BUFFER_SIZE, {}, hardware},
        {CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_ENABLE_START_STOP_CONTROL, {}, control}};
    SIZED(CUpti_PCSamplingConfigurationInfoParams, config);
    config.ctx = context_;
    config.numAttributes = std::size(attributes);
    config.pPCSamplingConfigurationInfo = attributes;
    CALL(cuptiPCSamplingSetConfigurationAttribute, &config);
  }

  void disable() {
    SIZED(CUpti_PCSamplingDisableParams, disable);
    disable.ctx = context_;
    if (std::exchange(enabled_, false)) api.cuptiPCSamplingDisable_(&disable);
  }

  void write(uint32_t correlation, const CUpti_PCSamplingPCData& at) {
    uint32_t function = name_id(at.functionName);
    for (size_t i = 0; i < at.stallReasonCount; ++i) {
      spool::append(
          spool::kInstructions,
          InstructionRecord{at.stallReason[i].samples, at.pcOffset, correlation,
                            static_cast<uint32_t>(at.cubinCrc), function,
                            reason_ids_.at(at.stallReason[i].pcSamplingStallReasonIndex)});
    }
  }

  CUcontext context_;
  std::optional<Seconds> longest_;
  bool enabled_ = false, failed_ = false;
  Buffer cuptis_, ours_;
  std::map<uint32_t, uint32_t> reason_ids_;
};

class MetricReader : public Reader {
 public:
  MetricReader(CUcontext context, int device, const std::string& chip,
               const std::vector<std::string>& metrics)
      : context_(context) {
    std::vector<CUpti_SassMetrics_Config> configs;
    for (const std::string& metric : metrics) {
      PARAMS(CUpti_SassMetrics_GetProperties_Params, properties);
      properties.pChipName = chip.c_str();
      properties.pMetricName = metric.c_str();
      // Findings cite no line where a chip lacks the metric for it.
      if (api.cuptiSassMetricsGetProperties_(&properties) != CUPTI_SUCCESS) continue;
      configs.push_back({properties.metric.metricId, CUPTI_SASS_METRICS_OUTPUT_GRANULARITY_GPU});
      metric_ids_[properties.metric.metricId] = name_id(metric.c_str());
    }
    PARAMS(CUpti_SassMetricsSetConfig_Params, config);
    config.numOfMetricConfig = configs.size();
    config.pConfigs = configs.data();
    config.deviceIndex = device;
    // A config cannot be set again, even after it was unset (H200, CUPTI 13.0), so the first stays.
    struct Configured : std::set<int> {};
    CUptiResult result = api.cuptiSassMetricsSetConfig_(&config);
    if (!forever<Configured>().count(device)) check("cuptiSassMetricsSetConfig", result);
    forever<Configured>().insert(device);
  }

  void before_launch(const Shape&) override {
    PARAMS(CUpti_SassMetricsEnable_Params, enable);
    enable.ctx = context_;
    enable.enableLazyPatching = 1;
    CALL(cuptiSassMetricsEnable, &enable);
  }

  void after_launch(uint32_t correlation) override {
    // Whatever fails, later launches must not run patched.
    struct Disable {
      CUcontext context;
      ~Disable() {
        PARAMS(CUpti_SassMetricsDisable_Params, disable);
        disable.ctx = context;
        api.cuptiSassMetricsDisable_(&disable);
      }
    } disable{context_};
    CALL(cuCtxSynchronize);
    PARAMS(CUpti_SassMetricsGetDataProperties_Params, size);
    size.ctx = context_;
    CALL(cuptiSassMetricsGetDataProperties, &size);
    size_t count = size.numOfPatchedInstructionRecords, instances = size.numOfInstances;
    if (!count || !instances) return;
    std::vector<CUpti_SassMetrics_Data> records(count);
    std::vector<CUpti_SassMetrics_InstanceValue> values(count * instances);
    for (size_t i = 0; i < count; ++i) {
      records[i].structSize = sizeof records[i];
      records[i].pInstanceValues = &values[i * instances];
    }
    PARAMS(CUpti_SassMetricsFlushData_Params, flush);
    flush.ctx = context_;
    flush.numOfPatchedInstructionRecords = count;
    flush.numOfInstances = instances;
    flush.pMetricsData = records.data();
    CALL(cuptiSassMetricsFlushData, &flush);
    for (size_t i = 0; i < values.size(); ++i) {
      const CUpti_SassMetrics_Data& at = records[i / instances];
      if (!values[i].value) continue;
      spool::append(
          spool::kInstructions,
          InstructionRecord{values[i].value, at.pcOffset, correlation, at.cubinCrc,
                            name_id(at.functionName), metric_ids_.at(values[i].metricId)});
    }
  }

 private:
  CUcontext context_;
  std::map<uint64_t, uint32_t> metric_ids_;
};

}  // namespace

std::unique_ptr<Reader> stall_reader(CUcontext context, std::optional<Seconds> longest) {
  return std::make_unique<StallReader>(context, longest);
}

std::unique_ptr<Reader> metric_reader(CUcontext context, int device, const std::string& chip,
                                      const std::vector<std::string>& metrics) {
  return std::make_unique<MetricReader>(context, device, chip, metrics);
}

void keep_module(const CUpti_ModuleResourceData& module) {
  Seen& seen = per_recording<Seen>();
  if (std::lock_guard lock(seen.mutex); !seen.modules.insert(module.moduleId).second) return;
  SIZED(CUpti_GetCubinCrcParams, checksum);
  checksum.cubin = module.pCubin;
  checksum.cubinSize = module.cubinSize;
  CALL(cuptiGetCubinCrc, &checksum);
  // The checksum covers the code alone, so kernels that differ only in name share it.
  std::string name = std::to_string(static_cast<uint32_t>(checksum.cubinCrc)) + "-" +
                     std::to_string(module.moduleId) + ".cubin";
  std::ofstream(spool::folder() + "/" + name, std::ios::binary)
      .write(module.pCubin, module.cubinSize);
}

}  // namespace warplens::instructions
