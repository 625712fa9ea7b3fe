// Counter values are real: a counted launch gets the recorded range of the kernel that it is like,
// scaled to its own duration, and copied into the pass's image by NVIDIA's own host library.
#include <cupti_profiler_target.h>
#include <cupti_range_profiler.h>
#include <cupti_target.h>
#include <dlfcn.h>
#include <nvperf_host.h>

#include <cstring>
#include <filesystem>
#include <fstream>
#include <map>
#include <set>
#include <sstream>
#include <thread>
#include <utility>
#include <vector>

#include "fake.h"

namespace {

struct Session {
  CUcontext context = nullptr;
  uint8_t* image = nullptr;
  size_t capacity = 0, most_ranges = 0;
  bool configured = false, in_pass = false, enabled = false, patched = false;
  std::thread::id owner;
  std::vector<Job> ranges;
};

struct Layout {
  size_t size, ranges;
};

struct State {
  CUpti_CallbackFunc callback = nullptr;
  std::set<std::pair<int, CUpti_CallbackId>> followed;
  std::set<int> kinds;
  CUpti_BuffersCallbackRequestFunc request = nullptr;
  CUpti_BuffersCallbackCompleteFunc complete = nullptr;
  uint8_t* buffer = nullptr;
  size_t size = 0, used = 0, records = 0, dropped = 0;
  bool profiler_ready = false, zeroed = false, cache_disturbed = false, had_session = false;
  std::map<int, Session> sessions;
  std::map<uint8_t*, Layout> layouts;
};

State& state = *new State;
thread_local bool in_restricted_callback;
constexpr size_t kRecordBytes = 256;

std::map<CUpti_CallbackId, const char*>& callback_names() {
  static auto& names = *new std::map<CUpti_CallbackId, const char*>;
  return names;
}

using fake::variable;

#define ENTER_PROFILER(type)                                                         \
  ENTER();                                                                           \
  REQUIRE(p->structSize == type##_STRUCT_SIZE && !p->pPriv, "bad parameter struct"); \
  REQUIRE(state.profiler_ready, "the profiler is not initialised")

#define HOST(function, ...)                                                                  \
  [&] {                                                                                      \
    static void* library = dlopen("libnvperf_host.so", RTLD_LAZY | RTLD_NOLOAD);             \
    REQUIRE(library, "the host library was not loaded by path");                             \
    function##_Params params{function##_Params_STRUCT_SIZE, nullptr, __VA_ARGS__};           \
    auto status = reinterpret_cast<decltype(&function)>(dlsym(library, #function))(&params); \
    REQUIRE(status == NVPA_STATUS_SUCCESS, #function);                                       \
    return params;                                                                           \
  }()

const uint8_t* recording() {
  static auto& bytes = *new std::string([] {
    std::ifstream file(variable("FAKE_RECORDING"), std::ios::binary);
    return std::string(std::istreambuf_iterator<char>(file), {});
  }());
  return reinterpret_cast<const uint8_t*>(bytes.data());
}

size_t recording_size() { return std::filesystem::file_size(variable("FAKE_RECORDING")); }

uint32_t recorded_duration(uint32_t like) {
  std::istringstream durations(variable("FAKE_DURATIONS"));
  uint32_t duration = 0;
  for (uint32_t i = 0; i < like; ++i) durations >> duration;
  REQUIRE(durations && duration, "a launch is like no recorded kernel");
  return duration;
}

Session& session_of(CUcontext context) {
  Session& session = state.sessions[context->device];
  REQUIRE(session.context == context, "no session in this context");
  return session;
}

void decode(Session& session) {
  auto* combiner =
      HOST(NVPW_CounterDataCombiner_Create, session.image, nullptr).pCounterDataCombiner;
  for (size_t i = 0; i < session.ranges.size(); ++i) {
    std::string name = std::to_string(i);
    const char* names[] = {name.c_str()};
    size_t index = HOST(NVPW_CounterDataCombiner_CreateRange, combiner, 1, names, 0).rangeIndexDst;
    auto [duration, like] = session.ranges[i];
    if (double scale = double(duration) / recorded_duration(like); scale == 1) {
      HOST(NVPW_CounterDataCombiner_AccumulateIntoRange, combiner, index, 1, recording(), like - 1,
           1);
    } else {
      HOST(NVPW_CounterDataCombiner_WeightedSumIntoRange, combiner, index, 1, recording(), like - 1,
           scale);
    }
  }
  HOST(NVPW_CounterDataCombiner_Destroy, combiner);
  session.ranges.clear();
}

Session& session_of(CUpti_RangeProfiler_Object* profiler) {
  return session_of(reinterpret_cast<CUcontext>(profiler));
}

void deliver() {
  if (!state.buffer) return;
  in_restricted_callback = true;
  state.complete(nullptr, 0, state.buffer, state.size, state.used);
  in_restricted_callback = false;
  state.buffer = nullptr;
}

template <class Record>
void add_record(const Record& record) {
  if (!state.kinds.count(record.kind) || !variable("FAKE_NO_RECORDS").empty()) return;
  std::string every = variable("FAKE_DROP_EVERY");
  if (!every.empty() && ++state.records % std::stoul(every) == 0) return void(++state.dropped);
  if (state.buffer && state.used + kRecordBytes > state.size) deliver();
  if (!state.buffer) {
    size_t most = 0;
    state.request(&state.buffer, &state.size, &most);
    state.used = 0;
  }
  REQUIRE(state.buffer && !state.buffer[state.used],
          "a buffer was refused, or promised zeroed and is not");
  static_assert(sizeof record <= kRecordBytes);
  std::memcpy(state.buffer + state.used, &record, sizeof record);
  state.used += kRecordBytes;
}

bool follows(CUpti_CallbackDomain domain, CUpti_CallbackId id) {
  std::lock_guard lock(fake::mutex());
  return state.followed.count({domain, id});
}

}  // namespace

std::string fake::variable(const char* name) { return std::getenv(name) ? std::getenv(name) : ""; }

int fake::name_callback(CUpti_CallbackId id, const char* name) {
  return callback_names()[id] = name, id;
}

// FAKE_FAIL is "function code".
CUptiResult fake::injected(const char* function) {
  std::string name;
  int code = 0;
  std::istringstream(variable("FAKE_FAIL")) >> name >> code;
  return CUptiResult(name == function ? code : 0);
}

bool fake::has_had_session() { return state.had_session; }
bool fake::has_session(CUcontext context) { return state.sessions[context->device].context; }

void fake::api_callback(CUpti_CallbackId id, CUpti_CallbackData& data) {
  // CUPTI makes no callback from inside another.
  static thread_local bool is_inside;
  if (is_inside || !follows(CUPTI_CB_DOMAIN_DRIVER_API, id)) return;
  is_inside = true;
  state.callback(nullptr, CUPTI_CB_DOMAIN_DRIVER_API, id, &data);
  is_inside = false;
}

bool fake::follows_loads() {
  return follows(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_MODULE_LOADED);
}

void fake::resource_callback(CUpti_CallbackIdResource id, CUcontext context, void* descriptor) {
  CUpti_ResourceData data{context, {}, descriptor};
  in_restricted_callback = true;
  if (follows(CUPTI_CB_DOMAIN_RESOURCE, id))
    state.callback(nullptr, CUPTI_CB_DOMAIN_RESOURCE, id, &data);
  in_restricted_callback = false;
}

void fake::context_ends(CUcontext context) {
  REQUIRE(state.sessions[context->device].context != context,
          "a context ended with its session open");
}

void fake::disturb_cache() { state.cache_disturbed = true; }

// In a disturbed cache, a launch gets the counters of the recorded kernel FAKE_DISTURBED_LIKE.
bool fake::count(const Work& work, Job job) {
  std::string disturbed = variable("FAKE_DISTURBED_LIKE");
  if (std::exchange(state.cache_disturbed, false) && !disturbed.empty())
    job = {recorded_duration(std::stoul(disturbed)), uint32_t(std::stoul(disturbed))};
  Session& session = state.sessions[work.context->device];
  bool is_traced = state.kinds.count(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
  if (read_instructions(work.function->name, is_traced, work.graph)) {
    REQUIRE(!is_traced, "tracing was on while instructions were read");
    return true;
  }
  if (!session.enabled) return false;
  REQUIRE(session.owner == std::this_thread::get_id(),
          "another thread's kernel leaked into a count");
  REQUIRE(!gpu_busy(), "another stream's kernel leaked into a count");
  REQUIRE(!work.graph, "a graph was launched under counters");
  REQUIRE(work.function->name.find("nccl") == std::string::npos,
          "deadlock: a collective was serialised");
  REQUIRE(!state.kinds.count(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL),
          "tracing was on during a counted launch");
  session.ranges.push_back(job);
  return true;
}

void fake::trace_kernel(const Work& work, uint64_t start, uint64_t end) {
  CUpti_ActivityKernel9 k{};
  k.kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;
  k.start = start, k.end = end, k.name = work.function->name.c_str();
  k.correlationId = work.correlation, k.graphId = work.graph, k.graphNodeId = work.node;
  k.deviceId = k.contextId = work.context->device;
  k.streamId = reinterpret_cast<uintptr_t>(work.config.hStream);
  k.gridX = work.config.gridDimX, k.gridY = work.config.gridDimY, k.gridZ = work.config.gridDimZ;
  k.blockX = work.config.blockDimX, k.blockY = work.config.blockDimY,
  k.blockZ = work.config.blockDimZ;
  k.dynamicSharedMemory = work.config.sharedMemBytes, k.registersPerThread = 16;
  add_record(k);
}

void fake::void_records() {
  for (size_t offset = 0; state.buffer && offset < state.used; offset += kRecordBytes) {
    auto& k = *reinterpret_cast<CUpti_ActivityKernel9*>(state.buffer + offset);
    if (k.kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) k.start = k.end = 0;
  }
}

void fake::trace_transfer(CUpti_ActivityKind kind, uint64_t bytes, uint64_t start, uint64_t end) {
  for (auto& [device, session] : state.sessions)
    REQUIRE(!session.enabled, "a copy leaked into a count");
  auto add = [&](auto record) {
    record.kind = kind, record.bytes = bytes, record.start = start, record.end = end;
    add_record(record);
  };
  if (kind == CUPTI_ACTIVITY_KIND_MEMSET) return add(CUpti_ActivityMemset4{});
  CUpti_ActivityMemcpy6 copy{};
  copy.copyKind = CUPTI_ACTIVITY_MEMCPY_KIND_DTOH;
  add(copy);
}

extern "C" {

CUptiResult cuptiGetVersion(uint32_t* version) {
  *version = variable("FAKE_CUPTI").empty() ? 28 : std::stoul(variable("FAKE_CUPTI"));
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetResultString(CUptiResult result, const char** name) {
  *name = result == CUPTI_ERROR_HARDWARE_BUSY             ? "CUPTI_ERROR_HARDWARE_BUSY"
          : result == CUPTI_ERROR_INSUFFICIENT_PRIVILEGES ? "CUPTI_ERROR_INSUFFICIENT_PRIVILEGES"
          : result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED
              ? "CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED"
              : "CUPTI_ERROR_UNKNOWN";
  return CUPTI_SUCCESS;
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle* handle, CUpti_CallbackFunc callback, void*) {
  ENTER();
  if (state.callback) return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
  state.callback = callback;
  *handle = reinterpret_cast<CUpti_SubscriberHandle>(&state);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle) {
  ENTER();
  REQUIRE(state.kinds.empty() && !state.buffer && !state.zeroed,
          "the next profiler would inherit tracing");
  for (auto& [device, session] : state.sessions)
    REQUIRE(!session.context, "the counters were kept");
  REQUIRE(!fake::reads_instructions(), "the counters were kept");
  state.followed.clear();
  return state.callback = nullptr, CUPTI_SUCCESS;
}

CUptiResult cuptiEnableCallback(uint32_t enable, CUpti_SubscriberHandle,
                                CUpti_CallbackDomain domain, CUpti_CallbackId id) {
  ENTER();
  state.followed.erase({domain, id});
  if (enable) state.followed.insert({domain, id});
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain, uint32_t id, const char** name) {
  if (!callback_names().count(id)) return CUPTI_ERROR_INVALID_PARAMETER;
  return *name = callback_names().at(id), CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) {
  ENTER();
  REQUIRE(state.request, "tracing began without buffers");
  if (kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL && fake::samples_stalls())
    return CUPTI_ERROR_NOT_COMPATIBLE;
  return state.kinds.insert(kind), CUPTI_SUCCESS;
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind) {
  ENTER();
  return state.kinds.erase(kind), CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request,
                                           CUpti_BuffersCallbackCompleteFunc complete) {
  return state.request = request, state.complete = complete, CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t* buffer, size_t used, CUpti_Activity** record) {
  uint8_t* next = *record ? reinterpret_cast<uint8_t*>(*record) + kRecordBytes : buffer;
  if (next >= buffer + used) return CUPTI_ERROR_MAX_LIMIT_REACHED;
  return *record = reinterpret_cast<CUpti_Activity*>(next), CUPTI_SUCCESS;
}

CUptiResult cuptiActivityFlushAll(uint32_t) {
  REQUIRE(!in_restricted_callback, "deadlock: a flush from a resource or buffer callback");
  ENTER();
  return deliver(), CUPTI_SUCCESS;
}

CUptiResult cuptiActivitySetAttribute(CUpti_ActivityAttribute, size_t*, void* value) {
  return state.zeroed = *static_cast<uint8_t*>(value), CUPTI_SUCCESS;
}
CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc) {
  return CUPTI_SUCCESS;
}
CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext, uint32_t, size_t* count) {
  return *count = std::exchange(state.dropped, 0), CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerInitialize(CUpti_Profiler_Initialize_Params*) {
  ENTER();
  HOST(NVPW_InitializeHost, );
  // The real library's state is made here, and an exit handler destroys it.
  if (!state.profiler_ready) std::atexit([] { state.profiler_ready = false; });
  return state.profiler_ready = true, CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerDeviceSupported(CUpti_Profiler_DeviceSupported_Params* p) {
  ENTER_PROFILER(CUpti_Profiler_DeviceSupported_Params);
  p->sli = p->vGpu = p->confidentialCompute = p->cmp = p->wsl =
      CUPTI_PROFILER_CONFIGURATION_SUPPORTED;
  bool too_old = variable("FAKE_OLD_DEVICE") == std::to_string(p->cuDevice);
  p->isSupported = p->architecture = too_old ? CUPTI_PROFILER_CONFIGURATION_UNSUPPORTED : p->sli;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiDeviceGetChipName(CUpti_Device_GetChipName_Params* p) {
  ENTER_PROFILER(CUpti_Device_GetChipName_Params);
  return p->pChipName = "GH100", CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerGetCounterAvailability(CUpti_Profiler_GetCounterAvailability_Params* p) {
  ENTER();
  std::ifstream file(variable("FAKE_AVAILABILITY"), std::ios::binary);
  std::string image(std::istreambuf_iterator<char>(file), {});
  if (p->pCounterAvailabilityImage)
    std::memcpy(p->pCounterAvailabilityImage, image.data(), image.size());
  return p->counterAvailabilityImageSize = image.size(), CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerCounterDataImageCalculateSize(
    CUpti_Profiler_CounterDataImage_CalculateSize_Params* p) {
  ENTER_PROFILER(CUpti_Profiler_CounterDataImage_CalculateSize_Params);
  auto& o = *p->pOptions;
  p->counterDataImageSize = HOST(NVPW_CounterData_CalculateCounterDataImageCopySize,
                                 o.pCounterDataPrefix, o.counterDataPrefixSize, o.maxNumRanges,
                                 o.maxNumRangeTreeNodes, o.maxRangeNameLength, recording(), 0)
                                .copyDataImageCounterSize;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerCounterDataImageInitialize(
    CUpti_Profiler_CounterDataImage_Initialize_Params* p) {
  ENTER_PROFILER(CUpti_Profiler_CounterDataImage_Initialize_Params);
  auto& o = *p->pOptions;
  HOST(NVPW_CounterData_InitializeCounterDataImageCopy, o.pCounterDataPrefix,
       o.counterDataPrefixSize, o.maxNumRanges, o.maxNumRangeTreeNodes, o.maxRangeNameLength,
       recording(), p->pCounterDataImage);
  state.layouts[p->pCounterDataImage] = {p->counterDataImageSize, o.maxNumRanges};
  return CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerCounterDataImageCalculateScratchBufferSize(
    CUpti_Profiler_CounterDataImage_CalculateScratchBufferSize_Params* p) {
  ENTER_PROFILER(CUpti_Profiler_CounterDataImage_CalculateScratchBufferSize_Params);
  return p->counterDataScratchBufferSize = 40 * state.layouts.at(p->pCounterDataImage).ranges,
         CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerCounterDataImageInitializeScratchBuffer(
    CUpti_Profiler_CounterDataImage_InitializeScratchBuffer_Params* p) {
  ENTER_PROFILER(CUpti_Profiler_CounterDataImage_InitializeScratchBuffer_Params);
  std::memset(p->pCounterDataScratchBuffer, 0, p->counterDataScratchBufferSize);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerBeginSession(CUpti_Profiler_BeginSession_Params* p) {
  ENTER_PROFILER(CUpti_Profiler_BeginSession_Params);
  REQUIRE(p->range == CUPTI_AutoRange && p->replayMode == CUPTI_UserReplay, "not the exact route");
  Session& session = state.sessions[p->ctx->device];
  if (session.context || fake::reads_instructions()) return CUPTI_ERROR_HARDWARE_BUSY;
  session = {}, state.had_session = true;
  session.context = p->ctx, session.image = p->pCounterDataImage,
  session.capacity = p->counterDataImageSize, session.most_ranges = p->maxRangesPerPass;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerEndSession(CUpti_Profiler_EndSession_Params* p) {
  ENTER_PROFILER(CUpti_Profiler_EndSession_Params);
  REQUIRE(!session_of(p->ctx).in_pass, "a session ended inside a pass");
  return session_of(p->ctx) = {}, CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerSetConfig(CUpti_Profiler_SetConfig_Params* p) {
  ENTER_PROFILER(CUpti_Profiler_SetConfig_Params);
  REQUIRE(!session_of(p->ctx).configured && p->configSize, "a config was set over another");
  std::string duration = variable("FAKE_DURATION_COUNTER");
  bool sass =
      !HOST(NVPW_Config_GetRawCounterInfo, p->pConfig, p->configSize, duration.c_str(), nullptr, 0)
           .numPassIndices;
  REQUIRE(sass || !session_of(p->ctx).patched, "crash: a hardware pass followed a SASS pass");
  session_of(p->ctx).patched = sass;
  return session_of(p->ctx).configured = true, CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerUnsetConfig(CUpti_Profiler_UnsetConfig_Params* p) {
  ENTER_PROFILER(CUpti_Profiler_UnsetConfig_Params);
  return session_of(p->ctx).configured = false, CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerBeginPass(CUpti_Profiler_BeginPass_Params* p) {
  ENTER_PROFILER(CUpti_Profiler_BeginPass_Params);
  Session& session = session_of(p->ctx);
  REQUIRE(session.configured && !session.in_pass, "a pass began out of order");
  REQUIRE(state.layouts.at(session.image).size <= session.capacity,
          "the image outgrew the session's");
  REQUIRE(!fake::gpu_busy() && !fake::capturing(), "deadlock: a pass began on a busy GPU");
  REQUIRE(state.layouts.at(session.image).ranges <= session.most_ranges, "too many ranges");
  fake::disturb_cache();
  return session.in_pass = true, CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerEndPass(CUpti_Profiler_EndPass_Params* p) {
  ENTER_PROFILER(CUpti_Profiler_EndPass_Params);
  Session& session = session_of(p->ctx);
  REQUIRE(session.in_pass && !session.enabled, "a pass ended out of order");
  REQUIRE(!fake::gpu_busy() && !fake::capturing(), "deadlock: a pass ended on a busy GPU");
  REQUIRE(session.ranges.size() <= state.layouts.at(session.image).ranges, "ranges were dropped");
  if (!variable("FAKE_LOSE_A_RANGE").empty() && !session.ranges.empty())
    session.ranges.erase(session.ranges.begin());
  decode(session);
  return session.in_pass = false, CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerEnableProfiling(CUpti_Profiler_EnableProfiling_Params* p) {
  ENTER_PROFILER(CUpti_Profiler_EnableProfiling_Params);
  Session& session = session_of(p->ctx);
  REQUIRE(session.in_pass && !session.enabled && !fake::capturing(),
          "profiling was enabled out of order");
  return session.enabled = true, session.owner = std::this_thread::get_id(), CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerDisableProfiling(CUpti_Profiler_DisableProfiling_Params* p) {
  ENTER_PROFILER(CUpti_Profiler_DisableProfiling_Params);
  return session_of(p->ctx).enabled = false, CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerFlushCounterData(CUpti_Profiler_FlushCounterData_Params* p) {
  ENTER_PROFILER(CUpti_Profiler_FlushCounterData_Params);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiRangeProfilerEnable(CUpti_RangeProfiler_Enable_Params* p) {
  ENTER_PROFILER(CUpti_RangeProfiler_Enable_Params);
  Session& session = state.sessions[p->ctx->device];
  if (session.context || fake::reads_instructions()) return CUPTI_ERROR_HARDWARE_BUSY;
  (session = {}).context = p->ctx;
  p->pRangeProfilerObject = reinterpret_cast<CUpti_RangeProfiler_Object*>(p->ctx);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiRangeProfilerDisable(CUpti_RangeProfiler_Disable_Params* p) {
  ENTER_PROFILER(CUpti_RangeProfiler_Disable_Params);
  return session_of(p->pRangeProfilerObject) = {}, CUPTI_SUCCESS;
}

// Its images are laid out as the recording is, with room for more counters than a pass has.
CUptiResult cuptiRangeProfilerGetCounterDataSize(CUpti_RangeProfiler_GetCounterDataSize_Params* p) {
  ENTER_PROFILER(CUpti_RangeProfiler_GetCounterDataSize_Params);
  REQUIRE(p->numMetrics && p->maxNumOfRanges == 1, "not one range of some metrics");
  p->counterDataSize = HOST(NVPW_CounterData_CalculateCounterDataImageCopySize, recording(),
                            recording_size(), 1, 1, 8, recording(), 0)
                           .copyDataImageCounterSize;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiRangeProfilerCounterDataImageInitialize(
    CUpti_RangeProfiler_CounterDataImage_Initialize_Params* p) {
  ENTER_PROFILER(CUpti_RangeProfiler_CounterDataImage_Initialize_Params);
  HOST(NVPW_CounterData_InitializeCounterDataImageCopy, recording(), recording_size(), 1, 1, 8,
       recording(), p->pCounterData);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiRangeProfilerSetConfig(CUpti_RangeProfiler_SetConfig_Params* p) {
  ENTER_PROFILER(CUpti_RangeProfiler_SetConfig_Params);
  Session& session = session_of(p->pRangeProfilerObject);
  REQUIRE(!session.image, "a second config is ignored");
  return session.image = p->pCounterDataImage, CUPTI_SUCCESS;
}

CUptiResult cuptiRangeProfilerStart(CUpti_RangeProfiler_Start_Params* p) {
  ENTER_PROFILER(CUpti_RangeProfiler_Start_Params);
  Session& session = session_of(p->pRangeProfilerObject);
  REQUIRE(session.image && !session.enabled && !fake::gpu_busy(), "it was started out of order");
  return session.enabled = true, session.owner = std::this_thread::get_id(), CUPTI_SUCCESS;
}

CUptiResult cuptiRangeProfilerStop(CUpti_RangeProfiler_Stop_Params* p) {
  ENTER_PROFILER(CUpti_RangeProfiler_Stop_Params);
  return session_of(p->pRangeProfilerObject).enabled = false, CUPTI_SUCCESS;
}

CUptiResult cuptiRangeProfilerDecodeData(CUpti_RangeProfiler_DecodeData_Params* p) {
  ENTER_PROFILER(CUpti_RangeProfiler_DecodeData_Params);
  return decode(session_of(p->pRangeProfilerObject)), CUPTI_SUCCESS;
}
}
