// What each machine instruction of a launch did: its stalls by PC sampling, or its SASS metrics.
// Neither works beside a counter session, so each is a pass of its own.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "trace/launch.h"

namespace warplens::instructions {

// One pass, from its construction to its destruction. All of it needs an idle GPU.
class Reader {
 public:
  virtual ~Reader() = default;
  virtual void before_launch(const Shape& shape) = 0;
  // Waits for the launch, and writes its readings.
  virtual void after_launch(uint32_t correlation) = 0;
};

// While PC sampling is enabled every launch is serialised and none is traced, so it is enabled
// for one launch at a time, which takes 0.14 s. Given the `longest` of the launches to come, it
// stays enabled: a module that is older than the recording is unknown until its second launch.
std::unique_ptr<Reader> stall_reader(CUcontext context, std::optional<Seconds> longest);
std::unique_ptr<Reader> metric_reader(CUcontext context, int device, const std::string& chip,
                                      const std::vector<std::string>& metrics);

// Saves a module that a launch uses, once, under the checksum by which readings name it.
void keep_module(const CUpti_ModuleResourceData& module);

}  // namespace warplens::instructions
