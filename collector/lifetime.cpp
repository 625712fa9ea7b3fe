#include "lifetime.h"

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <thread>

#include "api.h"
#include "contexts.h"
#include "director.h"
#include "hooks.h"
#include "libraries.h"
#include "settings.h"
#include "spool.h"
#include "trace.h"

namespace warplens::lifetime {
namespace {

constexpr Seconds kFlushPeriod{0.5};

std::atomic<bool> finishing;
// Held while flushing, so that the process does not tear CUPTI down under the flushing thread.
struct FlushLock : std::mutex {};

// A program that crashes leaves all but its last moments.
void flush_regularly() {
  if (std::lock_guard lock(forever<FlushLock>()); settings().counting) load_counter_libraries();
  for (;;) {
    std::this_thread::sleep_for(kFlushPeriod);
    std::lock_guard lock(forever<FlushLock>());
    if (finishing) return;
    if (!spool::recording()) return trace::set_enabled(false);
    trace::flush();
  }
}

void finish() {
  if (!spool::recording() || finishing.exchange(true)) return;
  OwnCalls own;
  hooks::guarded([] {
    std::lock_guard lock(forever<FlushLock>());
    if (settings().counting) director::exiting();
    contexts::drain(settings().wait / 5);
    trace::flush(true);
    spool::event(Json("end")
                     .add("launches", hooks::launches())
                     .add("graph_launches", hooks::graph_launches()));
    supervisor::tell(Json("end"));
  });
  spool::stop();
}

void become_inert() {
  spool::stop();
  supervisor::abandon();
}

void start(const char* socket_path, const char* spool_path) {
  supervisor::connect(socket_path);
  spool::open(spool_path);
  pthread_atfork(nullptr, nullptr, become_inert);
  bind_driver();
  int driver_version = 0;
  CALL(cuDriverGetVersion, &driver_version);
  Json hello("hello");
  hello.add("folder", spool::folder())
      .add("pid", getpid())
      .add("program", program_invocation_short_name)
      .add("driver_version", driver_version)
      .add("mapped_cupti", libraries::mapped_cupti());
  spool::event(hello);
  settings().read(supervisor::ask(hello));
  if (settings().cupti_path.empty()) return spool::stop();

  NamedThreads named;
  bind_tracing(settings().cupti_path);
  uint32_t version = 0;
  CALL(cuptiGetVersion, &version);
  Json cupti("cupti");
  spool::event(cupti.add("path", settings().cupti_path).add("api_version", version));
  hooks::install();
  trace::start(settings().from_start);
  start_thread(flush_regularly);
  run_first_at_exit();
}

}  // namespace

void run_first_at_exit() { std::atexit(finish); }

void describe_devices() {
  int count = 0;
  CALL(cuDeviceGetCount, &count);
  for (int device = 0; device < count; ++device) {
    char name[256] = {};
    CALL(cuDeviceGetName, name, sizeof name - 1, device);
    Json json("device");
    json.add("index", device).add("name", name);
    const std::pair<const char*, CUdevice_attribute> attributes[] = {
        {"major", CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR},
        {"minor", CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR},
        {"sm_count", CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT},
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

// The driver calls this from cuInit, because CUDA_INJECTION64_PATH names this library.
extern "C" __attribute__((visibility("default"))) int InitializeInjection() {
  using namespace warplens;
  static std::atomic<bool> called;
  const char* socket_path = std::getenv("WARPLENS_SOCKET");
  const char* spool_path = std::getenv("WARPLENS_SPOOL");
  if (!socket_path || !spool_path || called.exchange(true)) return 1;
  OwnCalls own;
  if (!hooks::guarded([&] { lifetime::start(socket_path, spool_path); })) spool::stop();
  return 1;
}
