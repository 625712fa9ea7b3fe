#include "trace/catalogue.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <mutex>
#include <unordered_map>
#include <utility>

#include "base/settings.h"
#include "cuda/libraries.h"
#include "cuda/partitions.h"
#include "hooks.h"
#include "io/pauses.h"
#include "io/spool.h"
#include "io/supervisor.h"
#include "trace/nvtx.h"

namespace warplens {

void Shape::note(std::string_view reason) {
  if (noted.insert(reason).second)
    spool::event(Json("uncounted").add("shape", id).add("reason", reason));
}

namespace catalogue {
namespace {

constexpr size_t kMostFunctions = 1 << 16;
constexpr size_t kMostShapes = 1 << 16;

// A handle can come back for another kernel after its module is unloaded, so its name counts too.
using FunctionKey = std::pair<CUfunction, uint64_t>;
struct HashOfKey {
  size_t operator()(const FunctionKey& key) const noexcept {
    return std::hash<CUfunction>{}(key.first) ^ key.second;
  }
};

struct State {
  std::mutex functions_mutex;
  std::unordered_map<FunctionKey, Function, HashOfKey> functions;
  std::unordered_map<uint64_t, Function*> first_by_name;
  std::unordered_map<uint64_t, Shape> shapes;
  uint64_t matching_launches = 0;
  std::atomic<bool> has_autotuner{false}, has_framework{false};
  bool overflowed = false;
};

FunctionFacts ask_about(const std::string& name) {
  FunctionFacts facts;
  Pause pause(PauseReason::kOther);
  hooks::guarded([&] {
    facts = supervisor::ask<FunctionFacts>(Json("function")
                                               .add("name", name)
                                               .add("callers", libraries::on_stack())
                                               .add("loaded", libraries::loaded_if_changed()));
  });
  return facts;
}

void place_in_sequence(LaunchRecord& record) {
  thread_local std::array<uint32_t, 4> recent;
  for (int depth = 0; depth < kHistories; ++depth) {
    record.history[depth] = hash_bytes(recent.data(), sizeof(uint32_t) << depth);
  }
  recent = {record.shape + 1, recent[0], recent[1], recent[2]};
}

bool in_window(uint64_t position) {
  return position >= settings().skip && position - settings().skip < settings().count;
}

// Returns whether the launch is one that may be counted.
bool take_in(Launch& launch, bool inside_filter) {
  State& state = per_recording<State>();
  Shape* shape = launch.shape;
  bool matches = inside_filter &&
                 (!shape || (shape->function->facts.selected && settings().selects(shape->device)));
  if (matches && in_window(state.matching_launches++)) launch.record.flags |= kSelected;
  if (!shape) {
    if (!std::exchange(state.overflowed, true))
      spool::event(Json("too_many_shapes").add("limit", kMostShapes));
    return false;
  }
  launch.record.shape = shape->id;
  launch.record.ordinal = shape->launches++;
  if (!(launch.record.flags & kSelected) || !settings().counting) return false;
  ++shape->progress.selected_launches;
  ++shape->function->namesake->progress.selected_launches;
  return true;
}

}  // namespace

Function* find_function(CUfunction handle, const char* symbol) {
  State& state = per_recording<State>();
  std::pair key(handle, hash_bytes(symbol, std::strlen(symbol)));
  std::unique_lock lock(state.functions_mutex);
  if (auto found = state.functions.find(key); found != state.functions.end()) return &found->second;
  if (state.functions.size() >= kMostFunctions) return nullptr;
  // cuDNN compiles a function for each size, and asking about one takes a millisecond.
  auto first = state.first_by_name.find(key.second);
  const Function* namesake = first == state.first_by_name.end() ? nullptr : first->second;
  lock.unlock();

  std::string name = demangle(symbol);
  FunctionFacts facts = namesake ? namesake->facts : ask_about(name);
  Function function{0, symbol, key.second, ParameterLayout(handle), facts};
  if (function.facts.from_framework) state.has_framework = true;
  if (function.facts.process_has_autotuner) state.has_autotuner = true;
  lock.lock();
  function.id = state.functions.size();
  auto [entry, is_new] = state.functions.emplace(key, function);
  if (is_new) {
    entry->second.namesake = state.first_by_name.emplace(key.second, &entry->second).first->second;
    spool::event(Json("function").add("id", function.id).add("name", name));
  }
  return &entry->second;
}

Shape* find_shape(Function* function, const CUlaunchConfig& c, bool in_graph) {
  if (!function) return nullptr;
  State& state = per_recording<State>();
  CUdevice device;
  CALL(cuCtxGetDevice, &device);
  uint32_t green_sms = partitions::green_sms(c.hStream);
  uint32_t fields[] = {0,
                       0,
                       0,
                       function->id,
                       static_cast<uint32_t>(device),
                       c.gridDimX,
                       c.gridDimY,
                       c.gridDimZ,
                       c.blockDimX,
                       c.blockDimY,
                       c.blockDimZ,
                       c.sharedMemBytes,
                       green_sms,
                       in_graph};
  for (unsigned i = 0; i < c.numAttrs; ++i) {
    if (c.attrs[i].id != CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION) continue;
    std::memcpy(fields, &c.attrs[i].value.clusterDim, 3 * sizeof(uint32_t));
  }
  uint64_t key = hash_bytes(fields, sizeof fields);
  if (auto found = state.shapes.find(key); found != state.shapes.end()) return &found->second;
  if (state.shapes.size() >= kMostShapes) return nullptr;

  Shape& shape = state.shapes[key];
  shape.id = state.shapes.size() - 1;
  shape.device = device;
  shape.function = function;
  shape.threads =
      uint64_t{c.gridDimX} * c.gridDimY * c.gridDimZ * c.blockDimX * c.blockDimY * c.blockDimZ;
  shape.in_graph = in_graph;
  shape.is_green = green_sms;
  spool::event(Json("shape")
                   .add("id", shape.id)
                   .add("device", device)
                   .add("function", function->id)
                   .add("namesake", function->namesake->id)
                   .add("grid", c.gridDimX, c.gridDimY, c.gridDimZ)
                   .add("block", c.blockDimX, c.blockDimY, c.blockDimZ)
                   .add("dynamic_shared_bytes", c.sharedMemBytes)
                   .add("in_graph", in_graph)
                   .add("green_sms", green_sms));
  if (shape.is_green) shape.note("green-context");
  if (function->facts.collective) shape.note("collective");
  return &shape;
}

void identify(Launch& launch, uint32_t* words) {
  bool countable = take_in(launch, nvtx::inside_filter());
  if (launch.shape) place_in_sequence(launch.record);
  if (!countable) return;
  launch.arguments = launch.shape->function->layout.read(launch.parameters, launch.extra, words);
  launch.record.arguments = launch.shape->arguments.intern(launch.shape->id, launch.arguments);
}

void identify_node(Launch& launch, uint32_t place, bool was_inside_filter) {
  take_in(launch, was_inside_filter || nvtx::inside_filter());
  std::fill_n(launch.record.history, kHistories, launch.record.place = place);
}

void mark_planned() {
  for (auto& [key, shape] : per_recording<State>().shapes) {
    for (Progress* progress : {&shape.progress, &shape.function->namesake->progress})
      progress->planned |= progress->selected_launches >= 2;
  }
}

bool selects_graph() {
  return nvtx::inside_filter() && in_window(per_recording<State>().matching_launches);
}
bool has_autotuner() { return per_recording<State>().has_autotuner; }
bool has_framework() { return per_recording<State>().has_framework; }

}  // namespace catalogue
}  // namespace warplens
