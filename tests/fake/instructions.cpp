// PC sampling and SASS metrics. A launch gets the rows of FAKE_READINGS (function, offset, metric,
// value) that name its function, and its module is the file FAKE_CUBIN.
#include <cupti_pcsampling.h>
#include <cupti_sass_metrics.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <iterator>
#include <set>
#include <utility>
#include <vector>

#include "fake.h"

namespace {

constexpr uint64_t kChecksum = 0x1234'8765'4321;

struct Row {
  std::string function, metric;
  uint32_t offset;
  uint64_t value;
};

struct State {
  State() {
    std::ifstream file(fake::variable("FAKE_READINGS"));
    for (Row row; file >> row.function >> row.offset >> row.metric >> row.value;) {
      rows.push_back(row);
      if (is_stall(row) && !std::count(reasons.begin(), reasons.end(), row.metric))
        reasons.push_back(row.metric);
    }
  }
  static bool is_stall(const Row& row) { return row.metric.find("pcsamp") != std::string::npos; }

  std::vector<Row> rows;
  std::vector<std::string> reasons, metrics;
  std::vector<const Row*> pending;
  uint64_t unplaced = 0;
  std::set<std::string> traced;  // functions whose last launch was, outside any graph
  bool attributes_set = false, enabled = false, sampling = false, primed = false,
       configured = false, patching = false;
};

State& state() {
  static State& instance = *new State;
  return instance;
}

uint32_t index_of(const std::vector<std::string>& names, const std::string& name) {
  return std::find(names.begin(), names.end(), name) - names.begin();
}

}  // namespace

bool fake::reads_instructions() { return state().enabled || state().patching; }
bool fake::samples_stalls() { return state().enabled; }

void fake::announce_module(CUcontext context) {
  static auto& cubin = *new std::string([] {
    std::ifstream file(variable("FAKE_CUBIN"), std::ios::binary);
    return std::string(std::istreambuf_iterator<char>(file), {});
  }());
  CUpti_ModuleResourceData module{1, cubin.size(), cubin.data()};
  resource_callback(CUPTI_CBID_RESOURCE_MODULE_PROFILED, context, &module);
}

bool fake::read_instructions(const std::string& function, bool is_traced, bool in_graph) {
  State& s = state();
  REQUIRE(s.sampling || !s.enabled || function == "warplens_evict",
          "a launch was serialised and lost while PC sampling was enabled");
  if (!s.sampling && !s.patching) {
    is_traced && !in_graph ? void(s.traced.insert(function)) : void(s.traced.erase(function));
    return false;
  }
  bool is_old = variable("CUDA_INJECTION64_PATH").empty();
  bool lost = s.sampling && (is_old ? !std::exchange(s.primed, true) : has_had_session());
  lost |= s.sampling && (in_graph || (!is_old && !s.traced.count(function)));
  for (const Row& row : s.rows) {
    bool wanted =
        s.sampling ? State::is_stall(row) : index_of(s.metrics, row.metric) < s.metrics.size();
    if (row.function != function || !wanted) continue;
    lost ? void(s.unplaced += row.value) : s.pending.push_back(&row);
  }
  return true;
}

extern "C" {

CUptiResult cuptiGetCubinCrc(CUpti_GetCubinCrcParams* p) {
  return p->cubinCrc = kChecksum, CUPTI_SUCCESS;
}

CUptiResult cuptiPCSamplingEnable(CUpti_PCSamplingEnableParams* p) {
  ENTER();
  REQUIRE(!fake::has_session(p->ctx) && !fake::reads_instructions(), "two users of the counters");
  return state().enabled = true, state().primed = state().attributes_set = false, CUPTI_SUCCESS;
}
CUptiResult cuptiPCSamplingDisable(CUpti_PCSamplingDisableParams*) {
  return state().enabled = false, CUPTI_SUCCESS;
}
CUptiResult cuptiPCSamplingStart(CUpti_PCSamplingStartParams*) {
  REQUIRE(state().enabled && !fake::gpu_busy(), "PC sampling began out of order");
  return state().sampling = true, CUPTI_SUCCESS;
}
CUptiResult cuptiPCSamplingStop(CUpti_PCSamplingStopParams*) {
  return state().sampling = false, CUPTI_SUCCESS;
}
CUptiResult cuptiPCSamplingSetConfigurationAttribute(CUpti_PCSamplingConfigurationInfoParams*) {
  REQUIRE(state().enabled && !std::exchange(state().attributes_set, true),
          "PC sampling was configured out of order");
  return CUPTI_SUCCESS;
}
CUptiResult cuptiPCSamplingGetNumStallReasons(CUpti_PCSamplingGetNumStallReasonsParams* p) {
  return *p->numStallReasons = state().reasons.size(), CUPTI_SUCCESS;
}

CUptiResult cuptiPCSamplingGetStallReasons(CUpti_PCSamplingGetStallReasonsParams* p) {
  for (size_t i = 0; i < p->numStallReasons; ++i) {
    p->stallReasonIndex[i] = i;
    std::strcpy(p->stallReasons[i], state().reasons[i].c_str());
  }
  return CUPTI_SUCCESS;
}

// A few at a time, so that the collector must come back for the rest.
CUptiResult cuptiPCSamplingGetData(CUpti_PCSamplingGetDataParams* p) {
  auto& data = *static_cast<CUpti_PCSamplingData*>(p->pcSamplingData);
  auto& pending = state().pending;
  data.totalSamples = data.nonUsrKernelsTotalSamples = std::exchange(state().unplaced, 0);
  data.totalNumPcs = std::min<size_t>(pending.size(), 50);
  for (size_t i = 0; i < data.totalNumPcs; ++i, pending.pop_back()) {
    const Row& row = *pending.back();
    CUpti_PCSamplingPCData& at = data.pPcData[i];
    at.cubinCrc = kChecksum, at.pcOffset = row.offset, at.stallReasonCount = 1;
    at.functionName = const_cast<char*>(row.function.c_str());
    at.stallReason[0] = {index_of(state().reasons, row.metric), static_cast<uint32_t>(row.value)};
  }
  return data.remainingNumPcs = pending.size(), CUPTI_SUCCESS;
}

CUptiResult cuptiSassMetricsGetProperties(CUpti_SassMetrics_GetProperties_Params* p) {
  auto& metrics = state().metrics;
  p->metric.metricId = index_of(metrics, p->pMetricName);
  if (p->metric.metricId == metrics.size()) metrics.push_back(p->pMetricName);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiSassMetricsSetConfig(CUpti_SassMetricsSetConfig_Params*) {
  return std::exchange(state().configured, true) ? CUPTI_ERROR_OUT_OF_MEMORY : CUPTI_SUCCESS;
}

CUptiResult cuptiSassMetricsEnable(CUpti_SassMetricsEnable_Params* p) {
  ENTER();
  REQUIRE(state().configured && !fake::has_session(p->ctx) && !fake::reads_instructions(),
          "two users of the counters");
  return state().patching = true, CUPTI_SUCCESS;
}
CUptiResult cuptiSassMetricsDisable(CUpti_SassMetricsDisable_Params*) {
  return state().patching = false, CUPTI_SUCCESS;
}

CUptiResult cuptiSassMetricsGetDataProperties(CUpti_SassMetricsGetDataProperties_Params* p) {
  p->numOfPatchedInstructionRecords = state().pending.size();
  return p->numOfInstances = 1, CUPTI_SUCCESS;
}

CUptiResult cuptiSassMetricsFlushData(CUpti_SassMetricsFlushData_Params* p) {
  for (size_t i = 0; i < p->numOfPatchedInstructionRecords; ++i) {
    const Row& row = *state().pending.at(i);
    CUpti_SassMetrics_Data& at = p->pMetricsData[i];
    at.cubinCrc = static_cast<uint32_t>(kChecksum), at.pcOffset = row.offset;
    at.functionName = row.function.c_str();
    at.pInstanceValues[0] = {index_of(state().metrics, row.metric), row.value};
  }
  return state().pending.clear(), CUPTI_SUCCESS;
}
}
