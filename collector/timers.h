// Which of the program's events are stopwatches.
#pragma once

#include "api.h"

namespace warplens::timers {

void created(CUevent event, unsigned flags);
// Returns whether this record may start or end a timing.
bool recorded(CUevent event);
void read(CUevent event);

}  // namespace warplens::timers
