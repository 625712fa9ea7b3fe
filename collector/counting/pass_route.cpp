// The only code that uses CUPTI's deprecated pass API.
#include <algorithm>
#include <utility>

#include "counting/route.h"
#include "io/pauses.h"

namespace warplens {
namespace {

constexpr uint32_t kRangeNameBytes = 32;
constexpr size_t kSmallRoom = 32, kSpareRanges = 6;
constexpr int kNoPass = -1;

CUpti_Profiler_CounterDataImageOptions image_options(const std::string& prefix, size_t ranges) {
  PARAMS(CUpti_Profiler_CounterDataImageOptions, options);
  options.pCounterDataPrefix = bytes_of(prefix);
  options.counterDataPrefixSize = prefix.size();
  options.maxNumRanges = options.maxNumRangeTreeNodes = ranges;
  options.maxRangeNameLength = kRangeNameBytes;
  return options;
}

size_t image_size(const std::string& prefix, size_t ranges) {
  auto options = image_options(prefix, ranges);
  PARAMS(CUpti_Profiler_CounterDataImage_CalculateSize_Params, size);
  size.sizeofCounterDataImageOptions = options.structSize;
  size.pOptions = &options;
  CALL(cuptiProfilerCounterDataImageCalculateSize, &size);
  return size.counterDataImageSize;
}

// Rounded up, because needing one more costs a new session. Each takes 1.5 MB of memory.
size_t room_for(size_t ranges) {
  size_t room = 1;
  while (room < ranges) room *= 2;
  return std::min(room, std::max(ranges + kSpareRanges, kSmallRoom));
}

class PassRoute : public Route {
 public:
  PassRoute(const std::vector<CounterPass>& passes, std::string chain, size_t most_ranges)
      : passes_(passes), chain_(std::move(chain)), most_ranges_(most_ranges) {
    bind_pass_api();
    while (passes_[first_counted_].kind == PassKind::kStalls) ++first_counted_;
  }

  bool has_an_image_per_launch() const override { return false; }
  void begin_pass(CUcontext context, int pass, size_t ranges, size_t later_ranges) override;
  void before_launch() override;
  void after_launch() override;
  std::string_view take_image() override;
  void end_session() override;

 private:
  void allocate_image();
  void begin_session(CUcontext context, size_t ranges);
  void initialise_image(const CounterPass& pass, size_t ranges);
  void configure(int pass);
  void unconfigure();

  const std::vector<CounterPass>& passes_;
  const CounterPass* largest_ = nullptr;
  std::string chain_;
  size_t most_ranges_, session_ranges_ = 0;
  int first_counted_ = 0, next_in_chain_ = kNoPass;
  CUcontext context_ = nullptr;  // of the session
  bool configured_ = false, session_patched_ = false;
  std::unique_ptr<uint8_t, void (*)(void*)> image_{nullptr, std::free};
  std::vector<uint8_t> scratch_;
  size_t image_size_ = 0, scratch_size_ = 0;
};

// A session keeps the addresses of its image and scratch buffer but rereads their contents, so
// each pass lays out its own small image there. One image for all passes would be 20 times larger.
void PassRoute::initialise_image(const CounterPass& pass, size_t ranges) {
  auto options = image_options(pass.prefix, ranges);
  PARAMS(CUpti_Profiler_CounterDataImage_Initialize_Params, image);
  image.sizeofCounterDataImageOptions = options.structSize;
  image.pOptions = &options;
  image.counterDataImageSize = image_size_ = image_size(pass.prefix, ranges);
  image.pCounterDataImage = image_.get();
  CALL(cuptiProfilerCounterDataImageInitialize, &image);

  PARAMS(CUpti_Profiler_CounterDataImage_CalculateScratchBufferSize_Params, size);
  size.counterDataImageSize = image_size_;
  size.pCounterDataImage = image_.get();
  CALL(cuptiProfilerCounterDataImageCalculateScratchBufferSize, &size);
  scratch_size_ = size.counterDataScratchBufferSize;
  if (!context_) scratch_.resize(scratch_size_);
  if (scratch_size_ > scratch_.size()) throw Failure("scratch buffer", "grew during a session");

  PARAMS(CUpti_Profiler_CounterDataImage_InitializeScratchBuffer_Params, scratch);
  scratch.counterDataImageSize = image_size_;
  scratch.pCounterDataImage = image_.get();
  scratch.counterDataScratchBufferSize = scratch_size_;
  scratch.pCounterDataScratchBuffer = scratch_.data();
  CALL(cuptiProfilerCounterDataImageInitializeScratchBuffer, &scratch);
}

void PassRoute::allocate_image() {
  size_t most = 0;
  for (const CounterPass& pass : passes_) {
    size_t bytes = pass.prefix.empty() ? 0 : image_size(pass.prefix, most_ranges_);
    if (bytes > most) most = bytes, largest_ = &pass;
  }
  image_.reset(static_cast<uint8_t*>(std::calloc(aligned(most), 1)));
  if (!image_) throw std::bad_alloc();
}

void PassRoute::begin_session(CUcontext context, size_t ranges) {
  Pause pause(PauseReason::kSession);
  session_ranges_ = std::min(room_for(ranges), most_ranges_);
  if (!image_) allocate_image();
  initialise_image(*largest_, session_ranges_);

  PARAMS(CUpti_Profiler_BeginSession_Params, session);
  session.ctx = context;
  session.counterDataImageSize = image_size_;
  session.pCounterDataImage = image_.get();
  session.counterDataScratchBufferSize = scratch_size_;
  session.pCounterDataScratchBuffer = scratch_.data();
  session.range = CUPTI_AutoRange;
  session.replayMode = CUPTI_UserReplay;
  session.maxRangesPerPass = session.maxLaunchesPerPass = session_ranges_;
  CALL(cuptiProfilerBeginSession, &session);
  context_ = context;
}

void PassRoute::configure(int pass) {
  bool follows = pass == next_in_chain_, begins = pass == first_counted_ && !chain_.empty();
  if (!follows) {
    unconfigure();
    const std::string& image = begins ? chain_ : passes_[pass].config;
    PARAMS(CUpti_Profiler_SetConfig_Params, config);
    config.ctx = context_;
    config.pConfig = bytes_of(image);
    config.configSize = image.size();
    config.minNestingLevel = config.numNestingLevels = config.targetNestingLevel = 1;
    CALL(cuptiProfilerSetConfig, &config);
    configured_ = true;
  }
  next_in_chain_ = follows || begins ? pass + 1 : kNoPass;
}

void PassRoute::unconfigure() {
  next_in_chain_ = kNoPass;
  if (!std::exchange(configured_, false)) return;
  PARAMS(CUpti_Profiler_UnsetConfig_Params, unset);
  unset.ctx = context_;
  CALL(cuptiProfilerUnsetConfig, &unset);
}

void PassRoute::begin_pass(CUcontext context, int pass, size_t ranges, size_t later_ranges) {
  // A hardware pass after a SASS pass makes EndSession crash in the driver, whatever comes between
  // them (H200, driver 580, CUPTI 12.9 and 13.0). The other order is safe.
  bool patches = passes_[pass].kind == PassKind::kPatching;
  if (context != context_ || (session_patched_ && !patches) || ranges > session_ranges_) {
    end_session();
    begin_session(context, std::max(ranges, later_ranges));
  }
  session_patched_ = patches;
  initialise_image(passes_[pass], ranges);
  configure(pass);
  PARAMS(CUpti_Profiler_BeginPass_Params, begin);
  begin.ctx = context_;
  CALL(cuptiProfilerBeginPass, &begin);
}

void PassRoute::before_launch() {
  PARAMS(CUpti_Profiler_EnableProfiling_Params, enable);
  enable.ctx = context_;
  CALL(cuptiProfilerEnableProfiling, &enable);
}

void PassRoute::after_launch() {
  PARAMS(CUpti_Profiler_DisableProfiling_Params, disable);
  disable.ctx = context_;
  CALL(cuptiProfilerDisableProfiling, &disable);
}

std::string_view PassRoute::take_image() {
  PARAMS(CUpti_Profiler_EndPass_Params, end);
  end.ctx = context_;
  CUptiResult result = api.cuptiProfilerEndPass_(&end);
  // A session that is stuck inside a pass cannot be ended, only left behind.
  if (result != CUPTI_SUCCESS) context_ = nullptr, configured_ = false;
  check("cuptiProfilerEndPass", result);
  PARAMS(CUpti_Profiler_FlushCounterData_Params, flush);
  flush.ctx = context_;
  CALL(cuptiProfilerFlushCounterData, &flush);
  if (next_in_chain_ == kNoPass) unconfigure();
  return {reinterpret_cast<char*>(image_.get()), image_size_};
}

void PassRoute::end_session() {
  if (!context_) return;
  Pause pause(PauseReason::kSession);
  CurrentContext current(context_);
  unconfigure();
  PARAMS(CUpti_Profiler_EndSession_Params, end);
  end.ctx = std::exchange(context_, nullptr);
  CALL(cuptiProfilerEndSession, &end);
}

}  // namespace

std::unique_ptr<Route> pass_route(const std::vector<CounterPass>& passes, std::string chain,
                                  size_t most_ranges) {
  return std::make_unique<PassRoute>(passes, std::move(chain), most_ranges);
}

}  // namespace warplens
