// A way to run one pass of counters through CUPTI. Every method needs an idle GPU.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "cuda/api.h"
#include "io/answers.h"

namespace warplens {

struct CounterPass {
  PassKind kind;
  bool sees_cache, gauges, is_optional;
  std::string config, prefix;  // empty in a pass that reads instructions
  std::vector<std::string> metrics;
};

class Route {
 public:
  virtual ~Route() = default;
  // If so, `take_image` follows every launch, and otherwise the last of a pass.
  virtual bool has_an_image_per_launch() const = 0;
  virtual void begin_pass(CUcontext context, int pass, size_t ranges, size_t later_ranges) = 0;
  virtual void before_launch() = 0;
  virtual void after_launch() = 0;
  // Its memory is readable up to the next multiple of 8 bytes, until the next call.
  virtual std::string_view take_image() = 0;
  // Gives the hardware back.
  virtual void end_session() = 0;
};

// The supervisor evaluates images where they lie in the file.
inline size_t aligned(size_t size) { return (size + 7) / 8 * 8; }

inline const uint8_t* bytes_of(const std::string& data) {
  return reinterpret_cast<const uint8_t*>(data.data());
}

// CUPTI's pass API: 1 ms a launch, and deprecated. `chain` is all counter passes as one config, for
// when they come in order, which saves 10 ms a pass.
std::unique_ptr<Route> pass_route(const std::vector<CounterPass>& passes, std::string chain,
                                  size_t most_ranges);
// Its successor, the range profiler: 20 ms a launch, and a session for each pass.
std::unique_ptr<Route> range_route(const std::vector<CounterPass>& passes);

}  // namespace warplens
