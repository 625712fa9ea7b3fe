// The records that the collector appends to its files. record/decode/spool.py mirrors these
// layouts. The first event gives each record's size, so a field may be added at the end of one; any
// other change raises kRecordsVersion.
#pragma once

#include <cstdint>

namespace warplens {

constexpr int kRecordsVersion = 2;
constexpr uint32_t kNone = UINT32_MAX;

struct KernelRecord {
  uint64_t start, end;
  uint32_t correlation, config, context, stream;
  uint32_t graph, node;  // graph is 0 outside of one
};

// CUpti_ActivityMemcpyKind, and one more value for a memset.
constexpr uint32_t kMemset = 100;

struct TransferRecord {
  uint64_t start, end, bytes;
  uint32_t kind, device, context, stream;
  uint32_t correlation;
  uint16_t source_memory, target_memory;  // CUpti_ActivityMemoryKind
};

struct RangeRecord {
  uint64_t start, end;
  uint32_t text, thread;
};

struct MarkRecord {
  uint64_t time;
  uint32_t text, thread;
};

enum class PauseReason : uint32_t {
  kOther,
  kSupervisor,  // waiting for an answer
  kSession,     // starting or ending the counters
  kPass,        // changing them
  kCounting,    // a counted launch, with its kernel's own time
  kPatching,    // the same in a pass that patches the kernel
  kWatching,    // a launch that was waited for, or a graph's nodes launched one by one
  kMemory,      // saving or restoring it for a replay
};

// The collector held the program up, which must not show as the program's idle time.
struct PauseRecord {
  uint64_t start, end;
  PauseReason reason;
  uint32_t thread;
};

enum LaunchFlag : uint32_t {
  kSelected = 1,  // passes the user's filters
  kCounted = 2,   // ran under counters, so it has no kernel record
  kTimed = 4,     // follows a timing event of the program's
  kGraph = 8,     // of a whole graph; `shape` numbers it for "untouchable" events
  kWalked = 16,   // of a graph whose nodes the collector launched, and of each of those nodes
  kNode = 32,     // one kernel of a graph's launch, with a correlation id of the collector's making
  kCaptured = 64,  // only added a node to a graph
};

constexpr int kHistories = 3;

struct LaunchRecord {
  uint64_t time;
  uint32_t correlation, thread, flags;
  uint32_t shape, ordinal, arguments;
  // Hashes of the thread's previous 1, 2 and 4 shapes. A node has its `place` in each.
  uint32_t history[kHistories];
  uint32_t place;   // a node's, which is the same in graphs of the same functions
  uint32_t parent;  // the correlation id of a node's graph launch
  uint32_t origin;  // that of the launch that was captured as this node, or 0
};

enum CountFlag : uint32_t {
  kReplayed = 1,
  kDisturbed = 2,      // the collector's own writes had just gone through the L2 cache
  kRangeProfiler = 4,  // its image has room for counters that its pass did not count
  kLedIn = 8,          // replayed behind the launch that it followed in the program
};

// One launch under one pass: a range of an image, or kNone in a pass that reads instructions.
struct CountRecord {
  uint32_t correlation, pass, image, range, flags;
};

// One reading of one machine instruction. `function` and `metric` number the "name" events.
struct InstructionRecord {
  uint64_t value, offset;
  uint32_t correlation, module, function, metric;
};

// Followed by `size` bytes of counter data.
struct ImageHeader {
  uint32_t image, device, pass, ranges;
  uint64_t size;
};

// Followed by `words` 32-bit words.
struct ArgumentsHeader {
  uint32_t arguments, words;
};

}  // namespace warplens
