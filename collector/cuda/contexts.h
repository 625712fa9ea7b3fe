// The process's live contexts, and waiting for them to go idle without ever hanging.
#pragma once

#include "base/support.h"
#include "cuda/api.h"

namespace warplens::contexts {

void forget_all();
void add(CUcontext context);
void remove(CUcontext context);

// Open stream captures. Waiting for a context during one would invalidate it.
void count_captures(int change);
bool any_capture();
bool is_capturing(CUstream stream);

enum class Drain {
  kIdle,
  kTimedOut,
  kFaulted,    // a kernel did, and CUPTI can crash on what is left of its context
  kStillBusy,  // an earlier wait has not returned, so there was no point in waiting
};

Drain drain(Seconds limit);

}  // namespace warplens::contexts
