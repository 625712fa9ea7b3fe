// CUPTI and the CUDA driver, bound at run time through function tables.
#pragma once

#include <cuda.h>
#include <cupti.h>
#include <cupti_checkpoint.h>
#include <cupti_pcsampling.h>
#include <cupti_pmsampling.h>
#include <cupti_profiler_host.h>
#include <cupti_profiler_target.h>
#include <cupti_range_profiler.h>
#include <cupti_sass_metrics.h>
#include <cupti_target.h>

#include <stdexcept>
#include <string>

// cuda.h declares it only for programs that use per-thread default streams.
extern "C" CUresult cuGraphLaunch_ptsz(CUgraphExec graph, CUstream stream);

namespace warplens {

using NV::Cupti::Checkpoint::CUpti_Checkpoint;
using NV::Cupti::Checkpoint::cuptiCheckpointFree;
using NV::Cupti::Checkpoint::cuptiCheckpointRestore;
using NV::Cupti::Checkpoint::cuptiCheckpointSave;

#define WARPLENS_TRACE_FUNCTIONS(X) \
  X(cuptiGetVersion)                \
  X(cuptiGetResultString)           \
  X(cuptiSubscribe)                 \
  X(cuptiUnsubscribe)               \
  X(cuptiEnableCallback)            \
  X(cuptiGetCallbackName)           \
  X(cuptiActivityEnable)            \
  X(cuptiActivityDisable)           \
  X(cuptiActivityRegisterCallbacks) \
  X(cuptiActivityGetNextRecord)     \
  X(cuptiActivityFlushAll)          \
  X(cuptiActivitySetAttribute)      \
  X(cuptiActivityGetNumDroppedRecords) X(cuptiActivityRegisterTimestampCallback)

#define WARPLENS_COUNTER_FUNCTIONS(X) \
  X(cuptiProfilerInitialize)          \
  X(cuptiProfilerDeviceSupported)     \
  X(cuptiDeviceGetChipName)           \
  X(cuptiProfilerGetCounterAvailability)

#define WARPLENS_PASS_FUNCTIONS(X)                           \
  X(cuptiProfilerCounterDataImageCalculateSize)              \
  X(cuptiProfilerCounterDataImageInitialize)                 \
  X(cuptiProfilerCounterDataImageCalculateScratchBufferSize) \
  X(cuptiProfilerCounterDataImageInitializeScratchBuffer)    \
  X(cuptiProfilerBeginSession)                               \
  X(cuptiProfilerEndSession)                                 \
  X(cuptiProfilerSetConfig)                                  \
  X(cuptiProfilerUnsetConfig)                                \
  X(cuptiProfilerBeginPass)                                  \
  X(cuptiProfilerEndPass)                                    \
  X(cuptiProfilerEnableProfiling) X(cuptiProfilerDisableProfiling) X(cuptiProfilerFlushCounterData)

#define WARPLENS_RANGE_FUNCTIONS(X)               \
  X(cuptiRangeProfilerEnable)                     \
  X(cuptiRangeProfilerDisable)                    \
  X(cuptiRangeProfilerGetCounterDataSize)         \
  X(cuptiRangeProfilerCounterDataImageInitialize) \
  X(cuptiRangeProfilerSetConfig)                  \
  X(cuptiRangeProfilerStart)                      \
  X(cuptiRangeProfilerStop)                       \
  X(cuptiRangeProfilerDecodeData)

#define WARPLENS_SAMPLING_FUNCTIONS(X)         \
  X(cuptiProfilerHostInitialize)               \
  X(cuptiProfilerHostDeinitialize)             \
  X(cuptiProfilerHostConfigAddMetrics)         \
  X(cuptiProfilerHostGetConfigImageSize)       \
  X(cuptiProfilerHostGetConfigImage)           \
  X(cuptiProfilerHostEvaluateToGpuValues)      \
  X(cuptiPmSamplingGetCounterAvailability)     \
  X(cuptiPmSamplingEnable)                     \
  X(cuptiPmSamplingDisable)                    \
  X(cuptiPmSamplingSetConfig)                  \
  X(cuptiPmSamplingGetCounterDataSize)         \
  X(cuptiPmSamplingCounterDataImageInitialize) \
  X(cuptiPmSamplingStart)                      \
  X(cuptiPmSamplingStop)                       \
  X(cuptiPmSamplingDecodeData)                 \
  X(cuptiPmSamplingGetCounterDataInfo) X(cuptiPmSamplingCounterDataGetSampleInfo)

#define WARPLENS_INSTRUCTION_FUNCTIONS(X)     \
  X(cuptiGetCubinCrc)                         \
  X(cuptiPCSamplingEnable)                    \
  X(cuptiPCSamplingDisable)                   \
  X(cuptiPCSamplingGetNumStallReasons)        \
  X(cuptiPCSamplingGetStallReasons)           \
  X(cuptiPCSamplingSetConfigurationAttribute) \
  X(cuptiPCSamplingStart)                     \
  X(cuptiPCSamplingStop)                      \
  X(cuptiPCSamplingGetData)                   \
  X(cuptiSassMetricsGetProperties)            \
  X(cuptiSassMetricsSetConfig)                \
  X(cuptiSassMetricsEnable)                   \
  X(cuptiSassMetricsDisable) X(cuptiSassMetricsGetDataProperties) X(cuptiSassMetricsFlushData)

#define WARPLENS_CHECKPOINT_FUNCTIONS(X) \
  X(cuptiCheckpointSave) X(cuptiCheckpointRestore) X(cuptiCheckpointFree)

#define WARPLENS_DRIVER_FUNCTIONS(X) \
  X(cuInit)                          \
  X(cuDeviceGetUuid_v2)              \
  X(cuDriverGetVersion)              \
  X(cuGetErrorName)                  \
  X(cuDeviceGetCount)                \
  X(cuDeviceGetName)                 \
  X(cuDeviceGetAttribute)            \
  X(cuCtxGetDevice)                  \
  X(cuCtxSetCurrent)                 \
  X(cuCtxGetCurrent)                 \
  X(cuCtxSynchronize)                \
  X(cuModuleLoadData)                \
  X(cuModuleGetFunction)             \
  X(cuModuleUnload)                  \
  X(cuMemAlloc_v2)                   \
  X(cuMemFree_v2)                    \
  X(cuStreamIsCapturing) X(cuMemGetInfo_v2) X(cuLaunchKernelEx) X(cuPointerGetAttribute)

// Drivers before CUDA 12.4 lack these, and the collector then sees no kernel arguments.
#define WARPLENS_OPTIONAL_DRIVER_FUNCTIONS(X) \
  X(cuFuncGetParamInfo)                       \
  X(cuKernelGetParamInfo)                     \
  X(cuKernelGetFunction) X(cuFuncLoad) X(cuStreamGetGreenCtx) X(cuGreenCtxGetDevResource)

// With any of these missing, graphs are left as they are.
// clang-format off
#define WARPLENS_GRAPH_FUNCTIONS(X)                                                               \
  X(cuFuncGetName) X(cuKernelGetName) X(cuGraphGetNodes) X(cuGraphGetEdges_v2)                    \
  X(cuGraphNodeGetType) X(cuGraphKernelNodeGetParams_v2) X(cuGraphKernelNodeGetAttribute)         \
  X(cuGraphMemcpyNodeGetParams) X(cuGraphMemsetNodeGetParams) X(cuGraphChildGraphNodeGetGraph)    \
  X(cuGraphCreate) X(cuGraphDestroy) X(cuGraphAddHostNode) X(cuGraphInstantiateWithFlags)         \
  X(cuGraphExecDestroy) X(cuGraphLaunch) X(cuGraphLaunch_ptsz) X(cuMemcpy3DAsync_v2)              \
  X(cuMemsetD8Async) X(cuMemsetD16Async) X(cuMemsetD32Async) X(cuMemsetD2D8Async)                 \
  X(cuMemsetD2D16Async) X(cuMemsetD2D32Async) X(cuStreamCreate) X(cuStreamDestroy_v2)             \
  X(cuStreamQuery) X(cuStreamBeginCapture_v2) X(cuStreamEndCapture) X(cuStreamGetCaptureInfo_v3)
// clang-format on

struct Api {
#define WARPLENS_MEMBER(name) decltype(&name) name##_ = nullptr;
  WARPLENS_TRACE_FUNCTIONS(WARPLENS_MEMBER)
  WARPLENS_COUNTER_FUNCTIONS(WARPLENS_MEMBER)
  WARPLENS_PASS_FUNCTIONS(WARPLENS_MEMBER)
  WARPLENS_RANGE_FUNCTIONS(WARPLENS_MEMBER)
  WARPLENS_SAMPLING_FUNCTIONS(WARPLENS_MEMBER)
  WARPLENS_INSTRUCTION_FUNCTIONS(WARPLENS_MEMBER)
  WARPLENS_CHECKPOINT_FUNCTIONS(WARPLENS_MEMBER)
  WARPLENS_DRIVER_FUNCTIONS(WARPLENS_MEMBER)
  WARPLENS_OPTIONAL_DRIVER_FUNCTIONS(WARPLENS_MEMBER)
  WARPLENS_GRAPH_FUNCTIONS(WARPLENS_MEMBER)
#undef WARPLENS_MEMBER
};
extern Api api;

struct Failure : std::runtime_error {
  Failure(const std::string& call, const std::string& code, CUptiResult result = CUPTI_SUCCESS)
      : std::runtime_error(call + ": " + code), cupti_result(result) {}
  CUptiResult cupti_result;
};

void check(const char* call, CUptiResult result);
void check(const char* call, CUresult result);
#define CALL(name, ...) ::warplens::check(#name, ::warplens::api.name##_(__VA_ARGS__))
#define PARAMS(type, variable) \
  type variable{};             \
  variable.structSize = type##_STRUCT_SIZE

void bind_driver();
bool has_graph_functions();
void bind_tracing(const std::string& cupti_path);
// CUPTI opens these by bare name, which would silently find another installation's copy.
inline constexpr const char* kCounterLibraries[] = {"libnvperf_host.so", "libnvperf_target.so"};
// Takes up to 0.1 s, so it is worth starting early.
void load_counter_library(const char* name);
void bind_counters();
void bind_pass_api();
void bind_range_api();
void bind_sampling();
void bind_instructions();
bool bind_checkpoints();

// Makes a context current on this thread for a scope.
class CurrentContext {
 public:
  explicit CurrentContext(CUcontext context);
  ~CurrentContext();
  CurrentContext(const CurrentContext&) = delete;

 private:
  CUcontext previous_ = nullptr;
};

}  // namespace warplens
