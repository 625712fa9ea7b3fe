// Getting the counters ready while a Python program imports, compiles or reads its data.
// Loading NVIDIA's libraries holds up the program's own loading for 0.2 s, and beginning a session
// holds up its launches for as long. Neither costs anything while it makes no such calls.
#pragma once

namespace warplens::director::head_start {

// The program is in a driver call.
void note_call();
// From the collector's own thread. It acts if no call has come since the last time.
void take_if_quiet();
// NVIDIA's exit handlers must not run beside it.
void cancel();

}  // namespace warplens::director::head_start
