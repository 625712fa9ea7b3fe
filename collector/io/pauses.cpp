#include "io/pauses.h"

#include <atomic>

#include "io/spool.h"

namespace warplens {
namespace {

thread_local PauseRecord current;  // `start` is 0 outside of a pause

struct Total {
  std::atomic<uint64_t> nanoseconds{0};
};

void close_at(uint64_t time) {
  if (!current.start) return;
  current.end = time;
  spool::append(spool::kPauses, current);
  per_recording<Total>().nanoseconds += time - current.start;
  current.start = 0;
}

}  // namespace

void begin_pause(PauseReason reason) {
  uint64_t now = timestamp();
  close_at(now);
  current = {now, 0, reason, thread_id()};
}

void end_pause() { close_at(timestamp()); }

Seconds time_paused() { return std::chrono::nanoseconds(per_recording<Total>().nanoseconds); }

Pause::Pause(PauseReason reason) : interrupted_(current) { begin_pause(reason); }
Pause::~Pause() { interrupted_.start ? begin_pause(interrupted_.reason) : end_pause(); }

}  // namespace warplens
