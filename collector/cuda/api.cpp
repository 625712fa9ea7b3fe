#include "cuda/api.h"

#include <dlfcn.h>

#include <cstring>
#include <map>
#include <mutex>
#include <utility>

#include "base/support.h"
#include "base/zero_pages.h"

namespace warplens {

Api api;

namespace {

void* cupti_library;
char* cupti_folder;

void* open_library(const std::string& path) {
  void* library = dlopen(path.c_str(), RTLD_LAZY);
  if (!library) throw Failure("dlopen", dlerror());
  return library;
}

void* open_beside_cupti(const char* name, int flags = 0) {
  return dlopen((std::string(cupti_folder) + name).c_str(), RTLD_LAZY | flags);
}

// Never held while loading: a library's constructor may launch kernels under the loader's lock.
struct CounterLibraries : std::mutex {
  // By path, for those that the program had not loaded itself.
  std::map<std::string, bool> is_ready;
};

template <class Function>
void bind(void* library, const char* name, Function& slot, bool required) {
  slot = reinterpret_cast<Function>(dlsym(library, name));
  if (!slot && required) throw Failure(name, "missing from the library");
}

#define WARPLENS_BIND(name) bind(library, #name, api.name##_, true);
#define WARPLENS_BIND_IF_PRESENT(name) bind(library, #name, api.name##_, false);

}  // namespace

void check(const char* call, CUptiResult result) {
  if (result == CUPTI_SUCCESS) return;
  const char* name = nullptr;
  api.cuptiGetResultString_(result, &name);
  throw Failure(call, name ? name : "CUPTI error " + std::to_string(result), result);
}

void check(const char* call, CUresult result) {
  if (result == CUDA_SUCCESS) return;
  const char* name = nullptr;
  api.cuGetErrorName_(result, &name);
  throw Failure(call, name ? name : "CUDA error " + std::to_string(result));
}

void bind_driver() {
  void* library = open_library("libcuda.so.1");
  WARPLENS_DRIVER_FUNCTIONS(WARPLENS_BIND)
  WARPLENS_OPTIONAL_DRIVER_FUNCTIONS(WARPLENS_BIND_IF_PRESENT)
  WARPLENS_GRAPH_FUNCTIONS(WARPLENS_BIND_IF_PRESENT)
}

bool has_graph_functions() {
#define WARPLENS_IS_BOUND(name) &&api.name##_
  return true WARPLENS_GRAPH_FUNCTIONS(WARPLENS_IS_BOUND);
}

void bind_tracing(const std::string& cupti_path) {
  void* library = cupti_library = open_library(cupti_path);
  std::free(cupti_folder);
  cupti_folder = strdup(cupti_path.substr(0, cupti_path.rfind('/') + 1).c_str());
  WARPLENS_TRACE_FUNCTIONS(WARPLENS_BIND)
}

void load_counter_library(const char* name) {
  CounterLibraries& ours = forever<CounterLibraries>();
  std::string path = std::string(cupti_folder) + name;
  if (!open_beside_cupti(name, RTLD_NOLOAD)) {
    std::lock_guard lock(ours);
    ours.is_ready.try_emplace(path, false);
  }
  void* library = open_beside_cupti(name);
  std::lock_guard lock(ours);
  auto entry = ours.is_ready.find(path);
  // Each fills 100 MB of tables as it loads, two thirds of it with zeros.
  if (library && entry != ours.is_ready.end() && !std::exchange(entry->second, true))
    release_zero_pages(library);
}

void bind_counters() {
  for (const char* name : kCounterLibraries) load_counter_library(name);
  void* library = cupti_library;
  WARPLENS_COUNTER_FUNCTIONS(WARPLENS_BIND)
}

void bind_pass_api() {
  void* library = cupti_library;
  WARPLENS_PASS_FUNCTIONS(WARPLENS_BIND)
}

void bind_range_api() {
  void* library = cupti_library;
  WARPLENS_RANGE_FUNCTIONS(WARPLENS_BIND)
}

void bind_sampling() {
  bind_counters();
  void* library = cupti_library;
  WARPLENS_SAMPLING_FUNCTIONS(WARPLENS_BIND)
}

void bind_instructions() {
  void* library = cupti_library;
  WARPLENS_INSTRUCTION_FUNCTIONS(WARPLENS_BIND)
}

bool bind_checkpoints() {
  static void* library = open_beside_cupti("libcheckpoint.so");
  if (!library) return false;
  WARPLENS_CHECKPOINT_FUNCTIONS(WARPLENS_BIND)
  return true;
}

CurrentContext::CurrentContext(CUcontext context) {
  CALL(cuCtxGetCurrent, &previous_);
  CALL(cuCtxSetCurrent, context);
}

CurrentContext::~CurrentContext() { api.cuCtxSetCurrent_(previous_); }

}  // namespace warplens
