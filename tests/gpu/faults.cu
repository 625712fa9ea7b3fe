// The program that tests/faults.py describes. It keeps work queued, as a training loop does.
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstdio>
#include <string>

constexpr int kThreads = 1 << 20, kSteps = 4096, kQueued = 8;

__global__ void tick(double* values) {
  double value = values[blockIdx.x * blockDim.x + threadIdx.x];
#pragma unroll 16
  for (int step = 0; step < kSteps; ++step) value = fma(value, 0.5, 1.0);
  values[blockIdx.x * blockDim.x + threadIdx.x] = value;
}

__global__ void trespass(int* nowhere) { *nowhere = 1; }

// Gives up after about three seconds, so that a test never hangs the GPU.
__global__ void await_host(volatile int* released) {
  for (long long start = clock64(); !*released && clock64() - start < 6'000'000'000;) {
  }
}

// Only two launches wait for the host, which a counted launch keeps from answering. One of them
// may go by uncounted, as a lead-in.
int wait_once() {
  int* released;
  if (cudaMallocHost(&released, sizeof *released)) return 1;
  for (int launch = 1; launch <= 40; ++launch) {
    *released = launch != 10 && launch != 11;
    await_host<<<1, 1>>>(released);
    *released = 1;
    if (cudaDeviceSynchronize()) return 1;
  }
  return 0;
}

double* values;
cudaEvent_t ended[kQueued];
int launches;

void work_for(double seconds) {
  auto end = std::chrono::steady_clock::now() + std::chrono::duration<double>(seconds);
  for (int own = 0; own < 4 * kQueued || std::chrono::steady_clock::now() < end; ++own) {
    cudaEvent_t event = ended[launches++ % kQueued];
    cudaEventSynchronize(event);
    tick<<<kThreads / 256, 256>>>(values);
    cudaEventRecord(event);
  }
}

int main(int, char** arguments) {
  std::string fault = arguments[1];
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  if (fault == "stuck") return wait_once();
  if (cudaMalloc(&values, kThreads * sizeof(double))) return 1;
  cudaMemset(values, 0, kThreads * sizeof(double));
  for (cudaEvent_t& event : ended) cudaEventCreateWithFlags(&event, cudaEventDisableTiming);
  work_for(0.5);
  std::printf("%d %d\n", getpid(), launches - kQueued);
  work_for(1);
  if (fault == "segfault") std::raise(SIGSEGV);
  if (fault == "_exit") _exit(3);
  if (fault == "bad-address") {
    trespass<<<1, 1>>>(nullptr);
    return cudaDeviceSynchronize() ? 4 : 0;
  }
  std::puts("waiting");
  work_for(1);
  double result = 0;
  cudaMemcpy(&result, values, sizeof result, cudaMemcpyDeviceToHost);
  std::printf("%d\n", launches);
  return result != 2;
}
