// Recording when, and why, the collector holds up one of the program's threads.
#pragma once

#include "base/support.h"
#include "io/records.h"

namespace warplens {

// Ends this thread's pause, if it is in one, and begins another.
void begin_pause(PauseReason reason);
void end_pause();
// Of the pauses that have ended, on all threads.
Seconds time_paused();

// For a wait of another thread's.
void record_pause(const PauseRecord& pause);

// While one lives, this thread's pauses are left out, since they need not hold up the program.
class Unrecorded {
 public:
  Unrecorded();
  ~Unrecorded();
  Unrecorded(const Unrecorded&) = delete;
};

// A pause for one scope. One that it interrupts goes on afterwards, so records never overlap.
class Pause {
 public:
  explicit Pause(PauseReason reason);
  ~Pause();
  Pause(const Pause&) = delete;

 private:
  PauseRecord interrupted_;
};

}  // namespace warplens
