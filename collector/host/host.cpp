#include "host/host.h"

#include <pthread.h>

#include <atomic>
#include <mutex>
#include <unordered_set>
#include <utility>

#include "base/settings.h"
#include "cuda/contexts.h"
#include "hooks.h"
#include "host/call_kinds.h"
#include "host/density.h"
#include "host/entries.h"
#include "host/python_hooks.h"
#include "host/watcher.h"
#include "io/spool.h"
#include "lifetime.h"
#include "trace/trace.h"

namespace warplens::host {
namespace {

constexpr uint32_t kMostCallbacks = 2048, kMostSymbols = 1 << 16;
// Under Python, a call that is shorter than this goes without its native frames.
constexpr uint64_t kSlowCallNs = 500'000;
constexpr uint64_t kShortestCollectionNs = 100'000;

struct Followed {
  struct {
    CallKind kind = CallKind::kIgnored;
    uint32_t name = kNone;
  } calls[kMostCallbacks];
};

std::atomic<bool> active, forked;
// Frames are read through the kernel until one whole stack has shown the layout to be right.
std::atomic<bool> layout_proven;

class Thread {
 public:
  Thread() {
    pthread_attr_t attributes;
    if (pthread_getattr_np(pthread_self(), &attributes)) return;
    void* lowest = nullptr;
    pthread_attr_getstack(&attributes, &lowest, &stack_size_);
    pthread_attr_destroy(&attributes);
    stack_top_ = reinterpret_cast<uintptr_t>(lowest) + stack_size_;
  }

  ~Thread() {
    if (subject_ && !forked) watcher::leave(subject_);
  }

  void be_watched() {
    if (!std::exchange(joined_, true)) subject_ = watcher::join(stack_top_);
  }

  bool is_new(const char* symbol) {
    return symbols_.size() < kMostSymbols && symbols_.insert(symbol).second;
  }

  void enter(CallKind kind, uint32_t name, uint32_t correlation) {
    be_watched();
    set_in_call(true);
    call_ = {timestamp(), 0, correlation, id_, name, kNone, autograd::position()};
    // Before the call, when the GPU still has work, and not after a wait for it.
    call_.stack = python_stack(call_.start);
    has_native_ = !python::present() || kind >= CallKind::kAllocation;
    if (has_native_) call_.stack = native_stack(call_.stack);
  }

  void leave(uint32_t correlation) {
    if (!call_.start || call_.correlation != correlation) return;
    call_.end = timestamp();
    if (!has_native_ && call_.end - call_.start > kSlowCallNs)
      call_.stack = native_stack(call_.stack);
    spool::append(spool::kCalls, call_);
    call_.start = 0;
    set_in_call(false);
  }

  void collection(bool starts) {
    uint64_t now = timestamp(), start = std::exchange(collecting_since_, starts ? now : 0);
    if (starts || !start || now - start < kShortestCollectionNs) return;
    uint32_t name = intern(EntryHeader::kCallName, "gc gc");
    spool::append(spool::kCalls, CallRecord{start, now, kNone, id_, name, python_stack(now)});
  }

 private:
  void set_in_call(bool inside) {
    if (subject_) subject_->in_call.store(inside, std::memory_order_relaxed);
  }

  uint32_t python_stack(uint64_t now) {
    stacks_.expire(now);
    uintptr_t state = python::own_state();
    if (subject_) subject_->python_state.store(state, std::memory_order_relaxed);
    if (!state) return kNone;
    python::OwnFrames own;
    if (!own.usable()) return kNone;
    if (layout_proven.load(std::memory_order_relaxed)) return read_python<DirectReader>(state);
    uint32_t stack = read_python<CheckedReader>(state);
    if (stack != kNone) layout_proven = true;
    return stack;
  }

  template <class Reader>
  uint32_t read_python(uintptr_t state) {
    Reader reader;
    python::walk(reader, state, frames_);
    return stacks_.of_python(reader, frames_);
  }

  // From its caller outwards. On a stack that is not the thread's own, as a fibre's, it sees none.
  __attribute__((noinline)) uint32_t native_stack(uint32_t outer) {
    auto* lowest = static_cast<const char*>(__builtin_dwarf_cfa());
    Registers caller{reinterpret_cast<uintptr_t>(__builtin_return_address(0)) - 1,
                     reinterpret_cast<uintptr_t>(lowest),
                     *static_cast<uintptr_t*>(__builtin_frame_address(0)), 0};
    size_t size = stack_top_ - caller.stack;
    return size > stack_size_ ? outer : stacks_.of_native(caller, {lowest, size}, outer);
  }

  uint32_t id_ = thread_id();
  uintptr_t stack_top_ = 0;
  size_t stack_size_ = 0;
  bool joined_ = false, has_native_ = false;
  Subject* subject_ = nullptr;
  CallRecord call_{};
  uint64_t collecting_since_ = 0;
  Stacks stacks_;
  python::Frames frames_;
  std::unordered_set<const char*> symbols_;
};

// Not a thread_local object: the main thread's would be destroyed before the exit handlers run.
thread_local Thread* current;
pthread_key_t at_thread_end;

Thread& this_thread() {
  if (!current) pthread_setspecific(at_thread_end, current = new Thread);
  return *current;
}

bool recording() { return active.load(std::memory_order_acquire) && spool::recording(); }

// A launch that is followed has its time without a call, and takes the line of one like it.
bool can_do_without(const char* symbol) {
  return settings().follows_launches() && !this_thread().is_new(symbol) &&
         !contexts::any_capture() && !per_recording<Density>().admits();
}

void on_main_thread() {
  if (recording()) hooks::guarded([] { this_thread().be_watched(); });
}

void on_collection(bool starts) {
  if (recording() && trace::enabled()) hooks::guarded([&] { this_thread().collection(starts); });
}

}  // namespace

void start() {
  const char* wanted = std::getenv("WARPLENS_HOST");
  if (forked || settings().by_repetitions || (wanted && std::string_view(wanted) == "0")) return;
  static std::once_flag once;
  std::call_once(once, [] {
    pthread_key_create(&at_thread_end, [](void*) { delete std::exchange(current, nullptr); });
    pthread_atfork(nullptr, nullptr, [] { forked = true, active = false; });
  });
  if (std::string version = python::find(); !version.empty())
    spool::event(Json("unknown_python").add("version", version));
  autograd::find();
  active = true;
  watcher::start();
  python::request_hooks({on_main_thread, on_collection, lifetime::foresee_end});
}

void stop() {
  if (active.exchange(false)) watcher::stop();
}

bool follows(uint32_t callback, std::string_view name) {
  std::string stem(name.substr(0, name.find('_')));
  CallKind kind = kind_of(stem);
  if (!active || kind == CallKind::kIgnored || callback >= kMostCallbacks) return false;
  per_recording<Followed>().calls[callback] = {
      kind, intern(EntryHeader::kCallName, name_of(kind) + (" " + stem))};
  return true;
}

void enter(uint32_t callback, uint32_t correlation, const char* symbol) {
  // A graph may be captured before tracing begins, and its nodes still need their lines.
  if (!recording() || !(trace::enabled() || contexts::any_capture())) return;
  auto [kind, name] = per_recording<Followed>().calls[callback];
  if (kind == CallKind::kIgnored) return;
  hooks::guarded([&, kind = kind, name = name] {
    if (kind != CallKind::kLaunch || !can_do_without(symbol))
      this_thread().enter(kind, name, correlation);
  });
}

void leave(uint32_t correlation) {
  if (current && recording()) hooks::guarded([&] { current->leave(correlation); });
}

}  // namespace warplens::host
