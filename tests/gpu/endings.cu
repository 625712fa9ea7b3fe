// Ways in which a program ends while its launches still wait to be counted. None copies a result.
#include <cstdlib>
#include <string>
#include <thread>

constexpr int kThreads = 1 << 22;

__global__ void triple(float* values) { values[blockIdx.x * blockDim.x + threadIdx.x] *= 3; }

struct Buffer {
  float* values = nullptr;
  Buffer() { cudaMalloc(&values, kThreads * sizeof(float)); }
  ~Buffer() { cudaFree(values); }
};

void launch(float* values) { triple<<<kThreads / 256, 256>>>(values); }

int main(int, char** arguments) {
  std::string ending = arguments[1];
  float* values;
  if (cudaMalloc(&values, kThreads * sizeof(float))) return 1;
  if (ending == "static-destructor") {
    static Buffer buffer;
    values = buffer.values;
  }
  if (ending == "thread-ended") {
    std::thread(launch, values).join();
  } else {
    launch(values);
  }
  for (int left = ending == "mid-rotation" ? 9 : 0; left--;) launch(values);
  if (ending != "no-wait" && cudaDeviceSynchronize()) return 1;
  if (ending == "reset") cudaDeviceReset();
  if (ending == "exit-in-thread") std::thread(std::exit, 7).join();
  return 7;
}
