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
