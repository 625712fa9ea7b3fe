// A simulated GPU behind the driver's and CUPTI's interfaces. It aborts the program on any use
// that misbehaves on real hardware, so a collector that passes here has not relied on leniency.
#pragma once

#include <cuda.h>
#include <cupti.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <string>

#define REQUIRE(condition, why) \
  ((condition) ? void() : (std::fprintf(stderr, "FAKE GPU: %s\n", why), std::abort()))

#define ENTER()                        \
  std::lock_guard lock(fake::mutex()); \
  if (CUptiResult failure = fake::injected(__func__)) return failure

// Every kernel takes these arguments, and adds one to `cell->runs`.
struct Job {
  uint32_t duration_ns;
  uint32_t like;  // the recorded kernel whose work it does for that long, from 1
};
struct Cell {
  uint32_t runs;
  Job job;
  uint32_t steps;  // a hash of every run's `step`, in their order
};
struct KernelArguments {
  Cell* cell;
  uint32_t duration_ns;  // 0 leaves the job to the data
  uint32_t step;
  uint32_t like;
};

struct CUctx_st {
  int device;
};

struct CUfunc_st {
  std::string name;
  enum Role {
    kPlain,
    kWaitsForPartner,
    kPartner,
    kHangsWhenCounted,
    kFaults,
    kMeetsAnother,
    kCollectors
  } role;
};

struct Work {
  CUcontext context;
  CUfunction function;
  CUlaunchConfig config;
  KernelArguments arguments;
  uint32_t correlation, graph;
  uint64_t node = 0;
};

namespace fake {

std::recursive_mutex& mutex();
std::string variable(const char* name);
CUptiResult injected(const char* function);
uint64_t now();
bool gpu_busy();
bool capturing();
// The collector's own writes fill the cache, until the next kernel has run.
void disturb_cache();

void api_callback(CUpti_CallbackId id, CUpti_CallbackData& data);
bool follows_loads();
void resource_callback(CUpti_CallbackIdResource id, CUcontext context, void* descriptor = nullptr);
// Returns whether the launch is under counters.
bool count(const Work& work, Job job);
void trace_kernel(const Work& work, uint64_t start, uint64_t end);
// As a fault does to the kernel records that have not been delivered.
void void_records();
void trace_transfer(CUpti_ActivityKind kind, uint64_t bytes, uint64_t start, uint64_t end);
void context_ends(CUcontext context);

Work read_work(CUfunction function, const CUlaunchConfig& config, void** parameters);
void execute(const Work& work);
void fill(CUdeviceptr address, unsigned value);
// These return whether the stream is being captured, and so took the work as a node.
bool capture(CUstream stream, const Work& work);
bool capture(CUstream stream, const CUDA_MEMSET_NODE_PARAMS& fill);

bool has_session(CUcontext context);
bool has_had_session();
bool reads_instructions();
bool samples_stalls();
void announce_module(CUcontext context);
// Returns whether the launch's instructions are being read.
bool read_instructions(const std::string& function, bool is_traced, bool in_graph);

inline thread_local CUcontext current;
inline std::atomic<uint32_t> correlation;

// A driver call, with CUPTI's callbacks around its body.
template <class Parameters, class Body>
CUresult call(CUpti_CallbackId id, Parameters&& parameters, Body body,
              const char* symbol = nullptr) {
  CUresult result = CUDA_SUCCESS;
  CUpti_CallbackData data{CUPTI_API_ENTER, "", &parameters, &result,      symbol,
                          current,         0,  nullptr,     ++correlation};
  api_callback(id, data);
  {
    std::lock_guard lock(mutex());
    result = body(data.correlationId);
  }
  data.callbackSite = CUPTI_API_EXIT;
  api_callback(id, data);
  return result;
}
inline CUresult nothing(uint32_t) { return CUDA_SUCCESS; }
#define CALL(name, ...) fake::call(CUPTI_DRIVER_TRACE_CBID_##name, name##_params __VA_ARGS__)

// Makes a driver call known to cuptiGetCallbackName.
int name_callback(CUpti_CallbackId id, const char* name);
#define NAME(name) fake::name_callback(CUPTI_DRIVER_TRACE_CBID_##name, #name)

}  // namespace fake
