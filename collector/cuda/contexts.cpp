#include "cuda/contexts.h"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <mutex>
#include <set>
#include <thread>

#include "io/spool.h"

namespace warplens::contexts {
namespace {

constexpr Seconds kEarlierWaitGrace{0.002};
constexpr Seconds kSpin{0.005};

struct State {
  std::mutex mutex;
  std::condition_variable changed;
  std::set<CUcontext> live;
  bool has_waiter = false, faulted = false;
  std::atomic<bool> waiting{false};
};

// Waking a sleeping thread takes 0.2 ms in a virtual machine, twice for each counted launch.
void spin_until(std::unique_lock<std::mutex>& lock, const std::atomic<bool>& flag, bool value) {
  lock.unlock();
  for (auto end = Clock::now() + kSpin; flag != value && Clock::now() < end;)
    std::this_thread::yield();
  lock.lock();
}

std::atomic<int> captures;

bool is_fault(CUresult result) {
  return result == CUDA_ERROR_ILLEGAL_ADDRESS || result == CUDA_ERROR_LAUNCH_TIMEOUT ||
         result == CUDA_ERROR_ASSERT || result == CUDA_ERROR_ECC_UNCORRECTABLE ||
         (result >= CUDA_ERROR_HARDWARE_STACK_ERROR && result <= CUDA_ERROR_LAUNCH_FAILED);
}

void report_fault(CUresult result) {
  const char* name = nullptr;
  api.cuGetErrorName_(result, &name);
  spool::event(Json("fault").add("error", name ? name : "an unknown error"));
}

// cuCtxSynchronize has no time-out, so a thread that we can walk away from calls it.
void wait_on_request() {
  State& state = forever<State>();
  std::unique_lock lock(state.mutex);
  for (;;) {
    spin_until(lock, state.waiting, true);
    state.changed.wait(lock, [&] { return state.waiting.load(); });
    for (CUcontext context : std::set(state.live)) {
      if (!state.live.count(context) || any_capture()) continue;
      lock.unlock();
      CUresult result = api.cuCtxSetCurrent_(context);
      if (result == CUDA_SUCCESS) result = api.cuCtxSynchronize_();
      api.cuCtxSetCurrent_(nullptr);
      if (is_fault(result)) report_fault(result);
      lock.lock();
      state.faulted |= is_fault(result);
    }
    state.waiting = false;
    state.changed.notify_all();
  }
}

}  // namespace

void forget_all() {
  State& state = forever<State>();
  std::lock_guard lock(state.mutex);
  state.live.clear();
  state.faulted = false;
  captures = 0;
}

void add(CUcontext context) {
  State& state = forever<State>();
  std::lock_guard lock(state.mutex);
  state.live.insert(context);
}

void remove(CUcontext context) {
  State& state = forever<State>();
  std::lock_guard lock(state.mutex);
  state.live.erase(context);
}

void count_captures(int change) {
  // One that began before an attached recording may be seen only as it ends.
  for (int count = captures; !captures.compare_exchange_weak(count, std::max(count + change, 0));) {
  }
}

bool any_capture() { return captures.load(std::memory_order_relaxed) > 0; }

bool is_capturing(CUstream stream) {
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  api.cuStreamIsCapturing_(stream, &status);
  return status != CU_STREAM_CAPTURE_STATUS_NONE;
}

Drain drain(Seconds limit) {
  if (any_capture()) return Drain::kStillBusy;
  State& state = forever<State>();
  std::unique_lock lock(state.mutex);
  if (state.faulted) return Drain::kFaulted;
  auto finished = [&] { return !state.waiting; };
  if (!state.changed.wait_for(lock, kEarlierWaitGrace, finished)) return Drain::kStillBusy;
  if (!state.has_waiter) start_thread(wait_on_request);
  state.has_waiter = state.waiting = true;
  state.changed.notify_all();
  spin_until(lock, state.waiting, false);
  if (!state.changed.wait_for(lock, limit, finished)) return Drain::kTimedOut;
  return state.faulted ? Drain::kFaulted : Drain::kIdle;
}

}  // namespace warplens::contexts
