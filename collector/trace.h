// Kernel, copy and memset records from CUPTI's activity API.
#pragma once

namespace warplens::trace {

void start(bool enabled);
// For cudaProfilerStart and cudaProfilerStop.
void set_enabled(bool enabled);
bool enabled();

// Tracing patches kernels, which changes their instruction counts and zeroes SASS counters.
void pause_kernels();
void resume_kernels();

// Writes out finished records. `forced` takes unfinished ones too, so it suits only the end.
void flush(bool forced = false);

}  // namespace warplens::trace
