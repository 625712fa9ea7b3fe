#include "graphs/rehearsal.h"

#include <algorithm>
#include <map>
#include <thread>

namespace warplens::graphs {
namespace {

class Stream {
 public:
  Stream() { CALL(cuStreamCreate, &handle_, CU_STREAM_NON_BLOCKING); }
  ~Stream() { api.cuStreamDestroy_v2_(handle_); }
  Stream(const Stream&) = delete;
  operator CUstream() const { return handle_; }

  bool is_idle() const {
    CUresult result = api.cuStreamQuery_(handle_);
    if (result != CUDA_ERROR_NOT_READY) check("cuStreamQuery", result);
    return result == CUDA_SUCCESS;
  }

  bool wait(Seconds limit) const {
    for (auto end = Clock::now() + limit; !is_idle(); std::this_thread::yield()) {
      if (Clock::now() > end) return false;
    }
    return true;
  }

 private:
  CUstream handle_ = nullptr;
};

// The steps before `stuck` have finished, and that one is running in `its_stream`.
void run_side_by_side(const Sequence& sequence, size_t stuck, const Stream& its_stream) {
  const auto& steps = sequence.steps;
  std::vector<bool> done(stuck, true);
  done.resize(steps.size());
  std::map<size_t, Stream> running;
  while (std::count(done.begin(), done.end(), false)) {
    done[stuck] = its_stream.is_idle();
    for (size_t i = stuck + 1; i < steps.size(); ++i) {
      auto is_done = [&](uint32_t earlier) { return done[earlier]; };
      if (done[i] || !std::all_of(steps[i].after.begin(), steps[i].after.end(), is_done)) continue;
      if (!running.count(i)) check("a graph's node", issue(*steps[i].operation, running[i]));
      if ((done[i] = running[i].is_idle())) running.erase(i);
    }
    std::this_thread::yield();
  }
}

}  // namespace

bool is_accepted(const Sequence& sequence) try {
  Stream stream;
  CALL(cuStreamBeginCapture_v2, stream, CU_STREAM_CAPTURE_MODE_RELAXED);
  bool accepted = std::all_of(sequence.steps.begin(), sequence.steps.end(), [&](const auto& step) {
    return issue(*step.operation, stream) == CUDA_SUCCESS;
  });
  CUgraph graph = nullptr;
  accepted &= api.cuStreamEndCapture_(stream, &graph) == CUDA_SUCCESS;
  if (graph) api.cuGraphDestroy_(graph);
  return accepted;
} catch (const Failure&) {
  return false;
}

bool rehearse(const Sequence& sequence, Seconds patience) {
  Stream stream;
  for (size_t i = 0; i < sequence.steps.size(); ++i) {
    check("a graph's node", issue(*sequence.steps[i].operation, stream));
    if (stream.wait(patience)) continue;
    run_side_by_side(sequence, i, stream);
    return false;
  }
  return true;
}

}  // namespace warplens::graphs
