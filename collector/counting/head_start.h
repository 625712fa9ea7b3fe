// Beginning a session of counters while a Python program imports, compiles or reads its data.
// That holds up every launch for 0.2 s, even from another thread, so it is free only then.
#pragma once

namespace warplens::director::head_start {

// The program is in a driver call.
void note_call();
// From the collector's own thread. It acts if no call has come since the last time.
void take_if_quiet();
// NVIDIA's exit handlers must not run beside it.
void cancel();

}  // namespace warplens::director::head_start
