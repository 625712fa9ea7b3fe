// CUDA graphs: capture, nodes, executable copies of them, and their updates.
#include <map>
#include <memory>
#include <vector>

#include "fake.h"

struct CUgraphNode_st {
  CUgraphNodeType type;
  std::vector<CUgraphNode> after{};
  Work work{};
  void* parameters[4]{};
  CUDA_MEMSET_NODE_PARAMS fill{};
  CUDA_HOST_NODE_PARAMS host{};
  CUgraph child = nullptr;
  bool enabled = true;
};

// Nodes run in the order in which they were added.
struct CUgraph_st {
  std::vector<std::unique_ptr<CUgraphNode_st>> nodes;
};

struct CUgraphExec_st {
  uint32_t id;
  std::unique_ptr<CUgraph_st> graph;
  std::map<CUgraphNode, CUgraphNode> own_nodes;  // by the handles that the program has
};

namespace {

using fake::nothing;

struct Capture {
  CUgraph graph = new CUgraph_st;
  std::vector<CUgraphNode> latest;
};

auto& captures = *new std::map<CUstream, Capture>;
uint32_t executables = 0;

[[maybe_unused]] const int kNamed[] = {NAME(cuGraphLaunch),
                                       NAME(cuStreamBeginCapture_v2),
                                       NAME(cuStreamEndCapture),
                                       NAME(cuGraphInstantiateWithFlags),
                                       NAME(cuGraphExecDestroy),
                                       NAME(cuGraphDestroy),
                                       NAME(cuGraphExecKernelNodeSetParams_v2),
                                       NAME(cuGraphExecUpdate_v2),
                                       NAME(cuGraphExecChildGraphNodeSetParams),
                                       NAME(cuGraphNodeSetEnabled),
                                       fake::name_callback(2000, "cuGraphExecOfALaterDriver")};

CUgraphNode add(CUgraph graph, CUgraphNode_st node) {
  return graph->nodes.emplace_back(std::make_unique<CUgraphNode_st>(std::move(node))).get();
}

bool capture_node(CUstream stream, CUgraphNode_st node) {
  if (!captures.count(stream)) return false;
  Capture& capture = captures[stream];
  node.after = capture.latest;
  capture.latest = {add(capture.graph, std::move(node))};
  return true;
}

CUgraph clone(CUgraph graph) {
  auto* copy = new CUgraph_st;
  std::map<CUgraphNode, CUgraphNode> copies;
  for (auto& node : graph->nodes) {
    CUgraphNode own = copies[node.get()] = add(copy, *node);
    for (CUgraphNode& earlier : own->after) earlier = copies.at(earlier);
    if (own->child) own->child = clone(own->child);
  }
  return copy;
}

void run(const CUgraph_st& graph, uint32_t id, uint32_t correlation, CUstream stream) {
  for (auto& node : graph.nodes) {
    if (!node->enabled) continue;
    if (node->type == CU_GRAPH_NODE_TYPE_MEMSET) fake::fill(node->fill.dst, node->fill.value);
    if (node->type == CU_GRAPH_NODE_TYPE_HOST) node->host.fn(node->host.userData);
    if (node->child) run(*node->child, id, correlation, stream);
    if (node->type != CU_GRAPH_NODE_TYPE_KERNEL) continue;
    Work work = node->work;
    work.correlation = correlation, work.graph = id, work.config.hStream = stream;
    work.node = uint64_t{id} << 32 | (&node - graph.nodes.data());
    fake::execute(work);
  }
}

Work work_of(const CUDA_KERNEL_NODE_PARAMS& p) {
  return fake::read_work(p.func,
                         {p.gridDimX, p.gridDimY, p.gridDimZ, p.blockDimX, p.blockDimY, p.blockDimZ,
                          p.sharedMemBytes, nullptr, nullptr, 0},
                         p.kernelParams);
}

}  // namespace

bool fake::capturing() { return !captures.empty(); }

bool fake::capture(CUstream stream, const Work& work) {
  return capture_node(stream, {CU_GRAPH_NODE_TYPE_KERNEL, {}, work});
}

bool fake::capture(CUstream stream, const CUDA_MEMSET_NODE_PARAMS& fill) {
  return capture_node(stream, {CU_GRAPH_NODE_TYPE_MEMSET, {}, {}, {}, fill});
}

extern "C" {

CUgraphNode fakeLatestNode(CUstream stream) { return captures.at(stream).latest.at(0); }
// What is captured next does not wait for the earlier nodes.
void fakeBranch(CUstream stream) { captures.at(stream).latest.clear(); }

void fakeCaptureNode(CUstream stream, CUgraphNodeType type, CUgraph child) {
  CUDA_HOST_NODE_PARAMS host{[](void*) {}, nullptr};
  capture_node(stream, {type, {}, {}, {}, {}, host, child ? clone(child) : nullptr});
}

CUresult fakeCallOfALaterDriver() { return fake::call(2000, 0, nothing); }

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus* status) {
  std::lock_guard lock(fake::mutex());
  *status =
      captures.count(stream) ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE;
  return CUDA_SUCCESS;
}

CUresult cuStreamGetCaptureInfo(CUstream stream, CUstreamCaptureStatus* status, cuuint64_t*,
                                CUgraph*, const CUgraphNode** latest, const CUgraphEdgeData**,
                                size_t* count) {
  std::lock_guard lock(fake::mutex());
  *latest = captures.at(stream).latest.data(), *count = captures.at(stream).latest.size();
  return cuStreamIsCapturing(stream, status);
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode) {
  return CALL(cuStreamBeginCapture_v2, {stream, mode},
              [&](uint32_t) { return captures[stream], CUDA_SUCCESS; });
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  return CALL(cuStreamEndCapture, {stream, graph}, [&](uint32_t) {
    return *graph = captures.extract(stream).mapped().graph, CUDA_SUCCESS;
  });
}

CUresult cuGraphCreate(CUgraph* graph, unsigned) { return *graph = new CUgraph_st, CUDA_SUCCESS; }

CUresult cuGraphDestroy(CUgraph graph) {
  return CALL(cuGraphDestroy, {graph}, [&](uint32_t) {
    // Kept and spoilt, since its handles stay valid for updates but it must not be read.
    for (auto& node : graph->nodes) *node = {CUgraphNodeType(-1)};
    return CUDA_SUCCESS;
  });
}

CUresult cuGraphAddHostNode(CUgraphNode* node, CUgraph graph, const CUgraphNode*, size_t,
                            const CUDA_HOST_NODE_PARAMS* host) {
  return *node = add(graph, {CU_GRAPH_NODE_TYPE_HOST, {}, {}, {}, {}, *host}), CUDA_SUCCESS;
}

CUresult cuGraphGetNodes(CUgraph graph, CUgraphNode* nodes, size_t* count) {
  // The driver promises no order.
  *count = graph->nodes.size();
  for (size_t i = 0; nodes && i < *count; ++i) nodes[i] = graph->nodes[*count - 1 - i].get();
  return CUDA_SUCCESS;
}

CUresult cuGraphGetEdges(CUgraph graph, CUgraphNode* from, CUgraphNode* to, CUgraphEdgeData* kinds,
                         size_t* count) {
  *count = 0;
  for (auto& node : graph->nodes) {
    for (CUgraphNode earlier : node->after) {
      if (from) from[*count] = earlier, to[*count] = node.get(), kinds[*count] = {};
      ++*count;
    }
  }
  return CUDA_SUCCESS;
}

CUresult cuGraphNodeGetType(CUgraphNode node, CUgraphNodeType* type) {
  REQUIRE(node->type != CUgraphNodeType(-1), "a destroyed graph was read");
  return *type = node->type, CUDA_SUCCESS;
}

CUresult cuGraphKernelNodeGetParams(CUgraphNode node, CUDA_KERNEL_NODE_PARAMS* p) {
  auto& [cell, duration, step, like] = node->work.arguments;
  void** all = node->parameters;
  all[0] = &cell, all[1] = &duration, all[2] = &step, all[3] = &like;
  const CUlaunchConfig& c = node->work.config;
  *p = {node->work.function, c.gridDimX,       c.gridDimY, c.gridDimZ, c.blockDimX, c.blockDimY,
        c.blockDimZ,         c.sharedMemBytes, all,        nullptr,    nullptr,     nullptr};
  return CUDA_SUCCESS;
}

CUresult cuGraphKernelNodeGetAttribute(CUgraphNode, CUkernelNodeAttrID,
                                       CUkernelNodeAttrValue* value) {
  return *value = {}, CUDA_SUCCESS;
}
CUresult cuGraphMemcpyNodeGetParams(CUgraphNode, CUDA_MEMCPY3D* copy) {
  return *copy = {}, CUDA_SUCCESS;
}
CUresult cuGraphMemsetNodeGetParams(CUgraphNode node, CUDA_MEMSET_NODE_PARAMS* fill) {
  return *fill = node->fill, CUDA_SUCCESS;
}
CUresult cuGraphChildGraphNodeGetGraph(CUgraphNode node, CUgraph* graph) {
  return *graph = node->child, CUDA_SUCCESS;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* made, CUgraph graph, unsigned long long flags) {
  return CALL(cuGraphInstantiateWithFlags, {made, graph, flags}, [&](uint32_t) {
    *made = new CUgraphExec_st{++executables, std::unique_ptr<CUgraph_st>(clone(graph)), {}};
    for (size_t i = 0; i < graph->nodes.size(); ++i)
      (*made)->own_nodes[graph->nodes[i].get()] = (*made)->graph->nodes[i].get();
    return CUDA_SUCCESS;
  });
}

CUresult cuGraphExecDestroy(CUgraphExec graph) {
  return CALL(cuGraphExecDestroy, {graph}, [&](uint32_t) { return delete graph, CUDA_SUCCESS; });
}

CUresult cuGraphExecKernelNodeSetParams(CUgraphExec graph, CUgraphNode node,
                                        const CUDA_KERNEL_NODE_PARAMS* p) {
  return CALL(cuGraphExecKernelNodeSetParams_v2, {graph, node, p}, [&](uint32_t) {
    if (!p->gridDimX) return CUDA_ERROR_INVALID_VALUE;
    return graph->own_nodes.at(node)->work = work_of(*p), CUDA_SUCCESS;
  });
}

CUresult cuGraphExecChildGraphNodeSetParams(CUgraphExec graph, CUgraphNode node, CUgraph child) {
  return CALL(cuGraphExecChildGraphNodeSetParams, {graph, node, child}, [&](uint32_t) {
    return graph->own_nodes.at(node)->child = clone(child), CUDA_SUCCESS;
  });
}

CUresult cuGraphNodeSetEnabled(CUgraphExec graph, CUgraphNode node, unsigned enabled) {
  return CALL(cuGraphNodeSetEnabled, {graph, node, enabled},
              [&](uint32_t) { return graph->own_nodes.at(node)->enabled = enabled, CUDA_SUCCESS; });
}

CUresult cuGraphExecUpdate(CUgraphExec graph, CUgraph other, CUgraphExecUpdateResultInfo* info) {
  return CALL(cuGraphExecUpdate_v2, {graph, other, info}, [&](uint32_t) {
    auto& nodes = graph->graph->nodes;
    if (nodes.size() != other->nodes.size()) return CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE;
    for (size_t i = 0; i < nodes.size(); ++i)
      nodes[i]->work = other->nodes[i]->work, nodes[i]->fill = other->nodes[i]->fill;
    return CUDA_SUCCESS;
  });
}

// Driver 580 reads the graph back from the callback's parameters. FAKE_NO_SWAP's does not.
CUresult cuGraphLaunch(CUgraphExec given, CUstream stream) {
  cuGraphLaunch_params parameters{given, stream};
  return fake::call(CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch, parameters, [&](uint32_t id) {
    CUgraphExec graph = fake::variable("FAKE_NO_SWAP").empty() ? parameters.hGraph : given;
    if (!graph) return CUDA_ERROR_INVALID_VALUE;
    return run(*graph->graph, graph->id, id, stream), CUDA_SUCCESS;
  });
}

CUresult cuGraphLaunch_ptsz(CUgraphExec, CUstream) { return CUDA_ERROR_NOT_SUPPORTED; }
}
