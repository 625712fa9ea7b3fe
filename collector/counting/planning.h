// When to ask the supervisor what is worth counting.
#pragma once

#include "counting/direction.h"

namespace warplens::director {

bool plan_due(State& state, const Shape& shape);
// In case the GPU does not drain for it.
void put_off_plan(State& state, Shape& shape);
// During a turn. It replaces all targets.
void plan(State& state);
// For a launch that waited for a plan: the supervisor has not seen it, so perhaps no repetition.
void ask_again_if_new(Shape& shape);

}  // namespace warplens::director
