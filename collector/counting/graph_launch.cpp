// A graph's launch. CUPTI counts no node of one, so where a node is wanted the collector walks the
// graph: it launches every node itself, and hands the driver an empty graph instead.
#include <algorithm>

#include "counting/cache.h"
#include "counting/undertaking.h"
#include "counting/unit.h"
#include "graphs/executables.h"
#include "graphs/rehearsal.h"
#include "graphs/swap.h"
#include "io/pauses.h"
#include "trace/catalogue.h"
#include "trace/trace.h"

namespace warplens::director {
namespace {

using graphs::Executable;
using SharedSequence = std::shared_ptr<const Sequence>;

// Nodes have no correlation ids. CUPTI's count up from 1, and these down.
struct NodeIds {
  uint32_t next = kNone - 1;
};

struct HabitsByFunctions : std::unordered_map<uint32_t, Executable::Habits> {};

bool has_host_call(const Sequence& sequence) {
  return std::any_of(sequence.steps.begin(), sequence.steps.end(), [](const Sequence::Step& step) {
    return std::holds_alternative<HostCall>(*step.operation);
  });
}

// By step. The supervisor may be asked about them.
std::vector<Function*> find_functions(const Sequence& sequence) {
  std::vector<Function*> functions;
  for (const Sequence::Step& step : sequence.steps) {
    const KernelCall* call = step.kernel();
    functions.push_back(call ? catalogue::find_function(call->handle, call->symbol.c_str())
                             : nullptr);
  }
  return functions;
}

void learn(Executable& graph, const SharedSequence& sequence,
           const std::vector<Function*>& functions, CUstream stream) {
  Executable::Known& known = graph.known;
  std::vector<uint64_t> names;
  for (const Function* function : functions) names.push_back(function ? function->name_hash : 0);
  uint32_t hash = hash_bytes(names.data(), names.size() * sizeof names[0]);
  // Graphs of the same functions share what is known, since some programs make one for each launch.
  known.habits = &per_recording<HabitsByFunctions>()[known.functions = hash];
  known.sequence = sequence;
  known.shapes.clear();
  for (size_t step = 0; step < functions.size(); ++step) {
    const KernelCall* call = sequence->steps[step].kernel();
    Shape* shape =
        call ? catalogue::find_shape(functions[step], call->config_on(stream), true) : nullptr;
    known.shapes.push_back(shape);
    if (shape && shape->function->facts.collective) graph.bar({"graph-collective"});
    if (shape && shape->is_green) graph.bar({"green-context"});
    if (call && !functions[step]) graph.bar({"graph-unreadable"});
  }
}

void identify_nodes(const Executable::Known& known, const Launch& whole,
                    std::vector<Launch>& nodes) {
  for (uint32_t step = 0; step < known.shapes.size(); ++step) {
    const Sequence::Step& own = known.sequence->steps[step];
    if (!own.kernel()) continue;
    Launch& node = nodes.emplace_back(whole);
    node.step = step;
    node.shape = known.shapes[step];
    node.record.correlation = per_recording<NodeIds>().next--;
    node.record.flags = kNode;
    node.record.shape = kNone;
    node.record.parent = whole.record.correlation;
    node.record.origin = own.origin;
    catalogue::identify_node(node, known.functions + step, own.was_inside_filter);
  }
}

void issue_all(State& state, Unit& unit, const Sequence& sequence) {
  Launch* node = unit.begin();
  for (const Sequence::Step& step : sequence.steps) {
    bool counted = false;
    if (step.kernel()) {
      Launch& launch = *node++;
      Unit::Choice choice = unit.choose(state, launch);
      if (choice.action == Action::kCount) {
        CALL(cuCtxSynchronize);
        counted = begin_count(state, launch, choice.target);
      }
    }
    CUresult result = issue_in_order(step);
    if (counted) {
      conclude(state, result == CUDA_SUCCESS);
      begin_pause(PauseReason::kWatching);
    }
    check("a graph's node", result);
  }
  CALL(cuCtxSynchronize);
}

bool is_untried(const Executable& graph, const Sequence& sequence) {
  return sequence.branches && !graph.known.habits->runs_in_order;
}

// Everything that could refuse is asked before the first node is launched.
void walk(State& state, Unit& unit, Executable& graph, const Sequence& sequence,
          GraphLaunch& call) {
  begin_pause(PauseReason::kWatching);
  Executable::Habits& habits = *graph.known.habits;
  CUgraphExec empty = graphs::swap::empty_graph(graph.context, call.per_thread_stream);
  if (!empty) return graph.bar({"graph-no-swap"});
  if (!graphs::is_accepted(sequence)) return graph.bar({"graph-refused"});
  trace::Untraced untraced;

  // If a node fails from here on, the program's launch fails too, as it has no graph. It must
  // neither run the earlier nodes again nor seem to have run the later ones.
  graphs::swap::replace(call.parameters, nullptr);
  try {
    if (is_untried(graph, sequence)) {
      habits.runs_in_order =
          graphs::rehearse(sequence, graphs::patience(habits.standing.time_alone));
      if (!habits.runs_in_order) graph.bar({"graph-branches-wait"});
      for (Launch& node : unit) {
        if (node.shape && !habits.runs_in_order) node.shape->note("graph-branches-wait");
      }
    } else {
      issue_all(state, unit, sequence);
    }
  } catch (...) {
    graph.bar({"graph-refused"});
    throw;
  }
  graphs::swap::replace(call.parameters, empty);
  call.launch.record.flags |= kWalked;
  for (Launch& node : unit) node.record.flags |= kWalked;
}

// A replay runs the nodes in order, so the launch that it repeats must show that they can.
void rehearse_saved(State& state, Unit& unit, Executable& graph, const Sequence& sequence,
                    GraphLaunch& call) {
  auto give_up = [&] {
    state.undertaking = {};
    state.replay.confirm(false, {});
  };
  try {
    if (!has_host_call(sequence)) walk(state, unit, graph, sequence, call);
  } catch (...) {
    give_up();
    throw;
  }
  if (is_untried(graph, sequence)) give_up();
}

bool direct(State& state, const std::shared_ptr<Executable>& graph, GraphLaunch& call,
            std::vector<Launch>& nodes) {
  if (graph->context != call.launch.context) graph->bar({"graph-contexts"});
  SharedSequence sequence = graph->sequence();
  if (!sequence) return false;
  std::unique_lock lock(state.mutex);
  if (graph->known.sequence != sequence) {
    lock.unlock();
    std::vector<Function*> functions = find_functions(*sequence);
    lock.lock();
    learn(*graph, sequence, functions, call.stream);
    if (!graph->sequence()) return false;
  }
  identify_nodes(graph->known, call.launch, nodes);
  if (nodes.empty()) return false;
  bool rotates = !has_host_call(*sequence);
  for (Launch& node : nodes) {
    if (node.shape && !rotates) node.shape->note("graph-host");
  }
  Unit unit(nodes, sequence, {graph, &graph->known.habits->standing}, rotates);
  unit.admit(state);
  if (!unit.needs_turn(state)) return false;
  lock.unlock();

  Turn turn(state);
  if (!turn) return unit.missed_turn(state, turn.timed_out()), false;
  // Another thread may have changed or destroyed it before the gate closed.
  if (graphs::find(call.handle) != graph || graph->sequence() != sequence) return false;
  if (settings().cold_cache) cache::prepare();
  Action action = unit.prepare(state);
  if (action == Action::kCount) return walk(state, unit, *graph, *sequence, call), false;
  if (action == Action::kSave && is_untried(*graph, *sequence))
    rehearse_saved(state, unit, *graph, *sequence, call);
  return state.undertaking.action != Action::kNone && turn.keep();
}

}  // namespace

bool before_graph_launch(GraphLaunch& call) {
  State& state = per_recording<State>();
  LaunchRecord& record = call.launch.record;
  if (std::lock_guard lock(state.mutex); catalogue::selects_graph()) record.flags |= kSelected;
  if (!settings().counting) return false;
  std::shared_ptr<Executable> graph = graphs::find(call.handle);
  record.shape = graph->id;
  std::vector<Launch> nodes;
  bool keeps_gate = direct(state, graph, call, nodes);
  for (const Launch& node : nodes) call.node_records.push_back(node.record);
  return keeps_gate;
}

}  // namespace warplens::director
