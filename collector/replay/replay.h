// Kernel replay. Memory is saved before a launch, and the launch then runs as the program made it.
// Later, saved launches run again once for each pass, together, because changing passes costs
// twenty times more than a launch; then memory is put back as the program left it.
#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "counting/counters.h"
#include "counting/decision.h"
#include "cuda/operation.h"
#include "replay/checkpoint.h"

namespace warplens {

// Every method that touches the GPU needs it idle and the gate closed.
class Replay {
 public:
  // One launch of the program's, of a kernel or a graph, and the kernels of it to count.
  struct Job {
    struct Kernel {
      uint32_t step;
      Shape* shape;
      uint32_t correlation;
    };
    Sequence work;
    std::vector<Kernel> kernels;
    CUcontext context;
    uint64_t sequence;  // as in Launch
    When when;

    void note(std::string_view reason) const;
    bool counts(const Shape& shape) const;
  };

  // These need no idle GPU.
  ReplayVerdict verdict(const Shape& shape, const Sequence& work) const;
  bool has(When when) const;
  // Launches that are replayed together share each change of pass, so they wait for a while.
  bool is_overdue() const;
  // As that, but only once, since the GPU may never drain.
  bool falls_due();
  bool holds_for_exit(const Shape& shape) const;
  std::vector<uint64_t> launches_due(bool only_led_in) const;
  // Whether the saved launches must run before one of this context can join them.
  bool full_for(CUcontext context) const;

  // If it repeats the launch that was just saved, it is counted in that one's place. That one is
  // then its lead-in, and leaves the cache as the program had it.
  void take_repeat(const Launch& launch);

  // Before the launch. Returns whether it was saved; if not, the job's shapes have the reason.
  bool save(Job job);
  // After the launch that `save` took last. Returns whether that launch is kept.
  bool confirm(bool finished, Seconds duration);

  int device() const { return saved_.front().kernels.front().shape->device; }
  void run(Counters& counters, bool exiting);
  // The program is about to hold this much memory. Returns whether it is still a small one.
  bool grow_to(size_t bytes);
  void discard(When when);
  // Rotation has completed this shape.
  void discard(const Shape& shape);

  // Freeing a checkpoint waits for the GPU, so while that is busy saved launches are only set
  // aside.
  void abandon();
  // Freeing what was set aside could crash, after a fault.
  void leak_abandoned();
  void free_abandoned() { abandoned_.clear(); }

 private:
  struct Saved : Job {
    Seconds time;  // of the program's own
    size_t bytes;
    Seconds duration{0}, cost{0};
    bool is_led_in = false, fell_due = false;
    std::unique_ptr<Checkpoint> before{};

    bool is_overdue() const;
  };

  std::string_view refusal_to_save(const Job& job);
  static bool count(Saved& saved, Counters& counters, int pass, size_t& ranges_left, bool restored);
  template <class Predicate>
  void drop(Predicate predicate);
  size_t bytes_held() const;
  Seconds time_left() const;

  std::vector<Saved> saved_, abandoned_;
  Seconds spent_{0}, promised_{0};
  size_t bytes_saved_for_exit_ = 0;
  bool outgrown_ = false;
};

}  // namespace warplens
