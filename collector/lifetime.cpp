#include "lifetime.h"

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <thread>

#include "abrupt_exit.h"
#include "base/settings.h"
#include "counting/director.h"
#include "cuda/api.h"
#include "cuda/contexts.h"
#include "cuda/libraries.h"
#include "hooks.h"
#include "host/host.h"
#include "host/python_frames.h"
#include "io/pauses.h"
#include "io/spool.h"
#include "io/supervisor.h"
#include "on_demand.h"
#include "trace/trace.h"

namespace warplens::lifetime {
namespace {

constexpr Seconds kFlushPeriod{0.1};
// The GIL is held meanwhile, and the GPU's work may need it.
constexpr Seconds kWaitInPython{0.05};

std::atomic<bool> in_use, has_cupti, finishing;
// Held while flushing, so that the process does not tear CUPTI down under the flushing thread.
struct FlushLock : std::mutex {};
// Held while NVIDIA's libraries load, so that exit handlers do not run beside their constructors.
struct LoadingLock : std::timed_mutex {};
// A library that exits as it loads keeps them from ever loading.
constexpr std::chrono::seconds kWaitForLoading{2};
constexpr Seconds kBetweenLibraries{0.3};

// Returns how long it is until the window opens or closes.
Seconds follow_window() {
  uint64_t now = timestamp(), start = settings().window_start, end = settings().window_end;
  trace::set_in_window(start <= now && now < end);
  return now < end ? std::chrono::nanoseconds((now < start ? start : end) - now) : kFlushPeriod;
}

// A program that crashes leaves all but its last moments.
void flush_regularly() {
  uint32_t recording = recording_number();
  for (Seconds pause{0};; std::this_thread::sleep_for(pause)) {
    std::lock_guard lock(forever<FlushLock>());
    if (finishing || recording != recording_number()) return;
    bool working = hooks::guarded([&] {
      if (!spool::recording()) return trace::set_wanted(false);
      if (pause.count()) trace::flush();
      pause = kFlushPeriod;
      if (!settings().has_window()) return;
      // Tracing must not come on in the middle of a counted launch.
      Gate::Inside inside(director::gate());
      pause = std::min(pause, follow_window());
    });
    if (!working || !spool::recording()) return;
  }
}

// The process ends after a set time, so what is certain is written before any replay.
void finish_in_haste() {
  if (spool::recording()) hooks::guarded([] { trace::flush(); });
  finish();
}

void become_inert() {
  spool::stop();
  supervisor::abandon();
}

const char* rank() {
  for (const char* name :
       {"RANK", "OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "SLURM_PROCID"}) {
    if (const char* value = std::getenv(name)) return value;
  }
  return "";
}

void start(const char* socket_path, const char* spool_path, bool attached) {
  supervisor::connect(socket_path);
  spool::open(spool_path);
  static std::once_flag once;
  std::call_once(once, pthread_atfork, nullptr, nullptr, become_inert);
  bind_driver();
  int driver_version = 0;
  CALL(cuDriverGetVersion, &driver_version);
  Json hello("hello");
  hello.add_path("folder", spool::folder())
      .add("pid", getpid())
      .add("parent", getppid())
      .add("rank", rank())
      .add("program", program_invocation_short_name)
      .add("driver_version", driver_version)
      .add_path("mapped_cupti", libraries::mapped_cupti());
  spool::event(hello);
  std::lock_guard lock(forever<FlushLock>());
  settings() = supervisor::ask<Settings>(hello);
  settings().attached = attached;
  std::string cupti_path(settings().cupti_path.begin(), settings().cupti_path.end());
  if (cupti_path.empty()) return spool::stop();
  begin_recording();
  finishing = false;

  NamedThreads named;
  bind_tracing(cupti_path);
  if (settings().source) bind_instructions();
  uint32_t version = 0;
  CALL(cuptiGetVersion, &version);
  Json cupti("cupti");
  spool::event(cupti.add("path", cupti_path).add("api_version", version));
  if (attached) {
    contexts::forget_all();
    CALL(cuInit, 0);
    if (CUcontext context = nullptr; !api.cuCtxGetCurrent_(&context) && context)
      contexts::add(context);
  }
  host::start();
  hooks::install();
  has_cupti = true;
  trace::start();
  follow_window();
  trace::set_wanted(settings().from_start);
  start_thread(flush_regularly);
  run_first_at_exit();
  if (!attached) abrupt_exit::watch(finish_in_haste);
}

Json with_tallies(Json json) {
  return json.add("launches", hooks::launches()).add("graph_launches", hooks::graph_launches());
}

// In nvidia-smi's form, without its prefix.
std::string uuid_of(CUdevice device) {
  CUuuid uuid;
  CALL(cuDeviceGetUuid_v2, &uuid, device);
  std::string text;
  for (size_t i = 0; i < sizeof uuid; ++i) {
    char digits[3];
    std::snprintf(digits, sizeof digits, "%02x", static_cast<uint8_t>(uuid.bytes[i]));
    if (i == 4 || i == 6 || i == 8 || i == 10) text += '-';
    text += digits;
  }
  return text;
}

}  // namespace

bool attach(const char* socket_path, const char* spool_path) {
  if (in_use.exchange(true)) return false;
  if (!hooks::guarded([&] { start(socket_path, spool_path, true); })) spool::stop();
  return true;
}

void load_counter_libraries_meanwhile() {
  start_thread([] {
    for (const char* name : kCounterLibraries) {
      // Making a context hides only one, and a framework needs the loader's lock right after that.
      if (name != *kCounterLibraries && host::python::present())
        std::this_thread::sleep_for(kBetweenLibraries);
      if (std::lock_guard lock(forever<LoadingLock>()); !finishing) load_counter_library(name);
    }
  });
}

void foresee_end() {
  if (!spool::recording() || settings().attached || finishing) return;
  OwnCalls own;
  hooks::guarded([] {
    if (settings().counting && director::has_results_pending()) return;
    if (contexts::drain(kWaitInPython) != contexts::Drain::kIdle) return;
    trace::flush();
    supervisor::tell(with_tallies(Json("ending")));
  });
}

void finish() {
  if (!spool::recording() || finishing.exchange(true)) return;
  OwnCalls own;
  hooks::guarded([] {
    auto deadline = std::chrono::system_clock::now() + kWaitForLoading;
    std::unique_lock<std::timed_mutex> loaded(forever<LoadingLock>(), deadline);
    std::lock_guard lock(forever<FlushLock>());
    host::stop();
    if (settings().counting) director::exiting();
    contexts::drain(settings().attached ? settings().wait : settings().wait / 5);
    trace::flush(true);
    spool::event(with_tallies(Json("end")));
    supervisor::tell(Json("end"));
  });
  spool::stop();
}

void detach() {
  finish();
  std::lock_guard lock(forever<FlushLock>());
  finishing = true;
  host::stop();
  if (has_cupti.exchange(false)) {
    hooks::guarded(trace::stop);
    hooks::guarded(hooks::remove);
  }
  spool::close();
  supervisor::abandon();
  in_use = false;
}

// A recording that was attached ends when its block does.
void run_first_at_exit() {
  if (!settings().attached && !finishing) std::atexit(finish);
}

void wait_for_sampler() {
  CUdevice device;
  CALL(cuCtxGetDevice, &device);
  Pause pause(PauseReason::kSupervisor);
  supervisor::ask<Acknowledgement>(Json("uses").add("device", device).add("uuid", uuid_of(device)));
}

void describe_devices() {
  int count = 0;
  CALL(cuDeviceGetCount, &count);
  for (int device = 0; device < count; ++device) {
    char name[256] = {};
    CALL(cuDeviceGetName, name, sizeof name - 1, device);
    Json json("device");
    json.add("index", device).add("name", name).add("uuid", uuid_of(device));
    const std::pair<const char*, CUdevice_attribute> attributes[] = {
        {"major", CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR},
        {"minor", CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR},
        {"sm_count", CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT},
        {"mps", CU_DEVICE_ATTRIBUTE_MPS_ENABLED},
        {"l2_bytes", CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE},
        {"threads_per_sm", CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR},
        {"blocks_per_sm", CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR},
        {"registers_per_sm", CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR},
        {"shared_bytes_per_sm", CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR},
        {"reserved_shared_bytes_per_block", CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK}};
    for (auto [key, attribute] : attributes) {
      int value = 0;
      if (api.cuDeviceGetAttribute_(&value, attribute, device) == CUDA_SUCCESS)
        json.add(key, value);
    }
    spool::event(json);
  }
}

}  // namespace warplens::lifetime

#define EXPORTED extern "C" __attribute__((visibility("default")))
using namespace warplens;

// For a process that measures itself. Returns 0 if the collector is in use already. Otherwise
// `warplens_detach` must follow, and any failure has been reported to the supervisor.
EXPORTED int warplens_attach(const char* socket_path, const char* spool_path) {
  OwnCalls own;
  return lifetime::attach(socket_path, spool_path);
}

// Gives the launches that follow this pass, or none if it is negative. Returns a Repetition.
EXPORTED int warplens_begin_call(int pass) {
  OwnCalls own;
  auto kind = director::Repetition::kNoSuchPass;
  if (spool::recording()) hooks::guarded([&] { kind = director::begin_repetition(pass); });
  return static_cast<int>(kind);
}

EXPORTED void warplens_detach() {
  OwnCalls own;
  lifetime::detach();
}

// The driver calls this from cuInit, because CUDA_INJECTION64_PATH names this library.
EXPORTED int InitializeInjection() {
  const char* socket_path = std::getenv("WARPLENS_SOCKET");
  const char* spool_path = std::getenv("WARPLENS_SPOOL");
  OwnCalls own;
  if (socket_path && spool_path && !lifetime::in_use.exchange(true) &&
      !hooks::guarded([&] { lifetime::start(socket_path, spool_path, false); })) {
    spool::stop();
    // A process that starts after the run has had enough can still be captured.
    lifetime::in_use = lifetime::has_cupti.load();
  }
  if (std::getenv("WARPLENS_ON_DEMAND")) hooks::guarded(on_demand::listen);
  return 1;
}
