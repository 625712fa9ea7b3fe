// Stands in for a PyTorch whose profiler is recording.
namespace torch::profiler::impl {
int profilerType() { return 2; }
}  // namespace torch::profiler::impl
