// What the supervisor asks of this process, in the order of its answer to "hello".
#pragma once

#include <string>

#include "supervisor.h"
#include "support.h"

namespace warplens {

enum class ReplayMode { kAuto, kRotate, kKernel };

struct Settings {
  std::string cupti_path;
  bool counting = false;
  bool filtering = false;
  bool from_start = true;
  bool count_timed = false;
  ReplayMode replay = ReplayMode::kAuto;
  uint64_t skip = 0, count = 0;
  Seconds wait{0};

  void read(supervisor::Answer answer) {
    cupti_path = answer.text();
    counting = answer.number();
    filtering = answer.number();
    from_start = answer.number();
    count_timed = answer.number();
    replay = static_cast<ReplayMode>(answer.number());
    skip = answer.number();
    count = answer.number();
    wait = Seconds(answer.nanoseconds_as_seconds());
  }

  // Without this, a launch costs only its kernel record.
  bool follows_launches() const { return counting || filtering; }
};

inline Settings& settings() { return forever<Settings>(); }

}  // namespace warplens
