// The host's side of a recording: the program's calls, and where in its code its threads are.
#pragma once

#include <cstdint>
#include <string_view>

namespace warplens::host {

// Before any call is followed. Without it, everything here does nothing.
void start();
void stop();

// Whether `enter` and `leave` should hear of the driver call that has this callback and name.
bool follows(uint32_t callback, std::string_view name);
// Both outside the gate. They take any call, and never throw.
void enter(uint32_t callback, uint32_t correlation, const char* symbol);
void leave(uint32_t correlation);

}  // namespace warplens::host
