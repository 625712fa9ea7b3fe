// Programs that a profiler can get wrong: ./hazards NAME. Each exits 1 if its own result is wrong.
#include <cooperative_groups.h>
#include <cuda.h>
#include <nvtx3/nvToolsExt.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>
#include <thread>

constexpr int N = 1 << 22, THREADS = 256, REPEATS = 80;

__device__ int tid() { return blockIdx.x * blockDim.x + threadIdx.x; }

template <class T>
T* zeroed(size_t count) {
  T* data;
  cudaMalloc(&data, count * sizeof(T));
  cudaMemset(data, 0, count * sizeof(T));
  return data;
}

int read(const int* address) {
  int value = -1;
  cudaMemcpy(&value, address, sizeof value, cudaMemcpyDefault);
  return value;
}

// 524,288 load sectors.
__global__ void add_step(float* x, int step, unsigned seed) { x[tid()] += step + seed; }

__global__ void loop_by_data(float* x, const int* rounds) {
  float value = x[tid()];
  for (int i = 0; i < *rounds; i++) value = value * 0.5f + __sinf(value);
  x[tid()] = value;
}

bool step() {
  float* x = zeroed<float>(N);
  for (int i = 0; i < 400; i++) add_step<<<N / THREADS, THREADS>>>(x, i, rand());
  return true;
}

bool data() {
  float* x = zeroed<float>(N);
  int* rounds = zeroed<int>(1);
  for (int i = 0; i < REPEATS; i++) {
    int next = 20 + rand() % 400;
    cudaMemcpy(rounds, &next, sizeof next, cudaMemcpyDefault);
    loop_by_data<<<N / THREADS, THREADS>>>(x, rounds);
  }
  return true;
}

template <int kSide>
__global__ void handshake(volatile int* flags, int round) {
  flags[kSide] = round;
  while (flags[1 - kSide] < round) {
  }
}

bool mutual() {
  int* flags = zeroed<int>(2);
  float* x = zeroed<float>(N);
  cudaStream_t streams[2];
  for (auto& stream : streams) cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  // Loading a kernel lazily while its partner spins would hang without any profiler.
  cudaFuncAttributes loaded;
  cudaFuncGetAttributes(&loaded, handshake<0>);
  cudaFuncGetAttributes(&loaded, handshake<1>);
  cudaDeviceSynchronize();
  for (int round = 1; round <= REPEATS; round++) {
    handshake<0><<<1, 1, 0, streams[0]>>>(flags, round);
    handshake<1><<<1, 1, 0, streams[1]>>>(flags, round);
    cudaDeviceSynchronize();
    add_step<<<N / THREADS, THREADS>>>(x, 0, 0);
  }
  return read(flags) == REPEATS && read(flags + 1) == REPEATS;
}

// 2,097,152 load sectors.
__global__ void background(float* x) { x[tid()] += 1; }

bool threads() {
  float *x = zeroed<float>(N), *y = zeroed<float>(4 * N), *z = zeroed<float>(4 * N);
  std::atomic<int> launched{0};
  std::atomic<bool> done{false};
  std::thread other([&] {
    while (!done || launched < REPEATS) {
      background<<<4 * N / THREADS, THREADS, 0, cudaStreamPerThread>>>(y);
      cudaMemcpyAsync(z, y, 4 * N * sizeof(float), cudaMemcpyDefault, cudaStreamPerThread);
      if (++launched % 4 == 0) cudaStreamSynchronize(cudaStreamPerThread);
    }
    cudaStreamSynchronize(cudaStreamPerThread);
  });
  for (int i = 0; i < 4 * REPEATS; i++) {
    add_step<<<N / THREADS, THREADS, 0, cudaStreamPerThread>>>(x, 1, 0);
    cudaStreamSynchronize(cudaStreamPerThread);
  }
  done = true;
  other.join();
  float sums[2];
  cudaMemcpy(sums, x, 4, cudaMemcpyDefault);
  cudaMemcpy(sums + 1, y, 4, cudaMemcpyDefault);
  return sums[0] == 4 * REPEATS && sums[1] == launched;
}

__device__ int variable;
__global__ void increment(int* plain, int* pooled, int* managed) { ++*plain, ++*pooled, ++*managed, ++variable; }

// Its stack makes the driver reallocate local memory between the save and the replay.
__global__ void deep_stack(int* x, int index) {
  volatile int stack[2048];
  for (int i = 0; i < 2048; i++) stack[i] = i;
  *x += stack[index];
}

__global__ void cooperative(int* x) {
  cooperative_groups::this_grid().sync();
  if (!tid()) ++*x;
}

bool memory() {
  int *plain = zeroed<int>(1), *pooled, *managed, *in_module;
  cudaMallocAsync(&pooled, 4, 0);
  cudaMemset(pooled, 0, 4);
  cudaMallocManaged(&managed, 4);
  *managed = 0;
  increment<<<1, 1>>>(plain, pooled, managed);
  cudaDeviceSynchronize();
  *managed += 10;
  deep_stack<<<1, 1>>>(plain, 1);
  void* arguments[] = {&plain};
  cudaLaunchCooperativeKernel((void*)cooperative, 16, 32, arguments);
  cudaGetSymbolAddress((void**)&in_module, variable);
  return read(plain) == 3 && read(pooled) == 1 && *managed == 11 && read(in_module) == 1;
}

__global__ void prints() { printf("printed by the GPU\n"); }
__global__ void allocates(int** block) { *block = (int*)malloc(4); }
__global__ void writes_host(int* x) { ++*x; }

bool side_effects() {
  int* mapped;
  int** block = zeroed<int*>(1);
  float* x = zeroed<float>(N);
  cudaHostAlloc(&mapped, 4, cudaHostAllocMapped);
  *mapped = 0;
  add_step<<<N / THREADS, THREADS>>>(x, 0, 0);
  prints<<<1, 1>>>();
  allocates<<<1, 1>>>(block);
  writes_host<<<1, 1>>>(mapped);
  return read(mapped) == 1;
}

bool graphs() {
  float *x = zeroed<float>(N), *y = zeroed<float>(4 * N);
  cudaStream_t stream;
  cudaStreamCreate(&stream);
  for (int i = 0; i < REPEATS; i++) {
    add_step<<<N / THREADS, THREADS, 0, stream>>>(x, 0, 0);
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    background<<<4 * N / THREADS, THREADS, 0, stream>>>(y);
    cudaStreamEndCapture(stream, &graph);
    cudaGraphInstantiate(&executable, graph);
    cudaGraphLaunch(executable, stream);
    nvtxRangePushA("second");
    add_step<<<N / THREADS / 2, THREADS, 0, stream>>>(x, 0, 0);
    nvtxRangePop();
  }
  return true;
}

bool contexts() {
  float* x = zeroed<float>(N);
  for (int i = 0; i < REPEATS; i++) add_step<<<N / THREADS, THREADS>>>(x, 0, 0);
  cudaDeviceReset();
  x = zeroed<float>(4 * N);
  for (int i = 0; i < REPEATS; i++) background<<<4 * N / THREADS, THREADS>>>(x);

  CUcontext second;
#if CUDA_VERSION >= 13000
  cuCtxCreate(&second, nullptr, 0, 0);
#else
  cuCtxCreate(&second, 0, 0);
#endif
  x = zeroed<float>(N);
  for (int i = 0; i < REPEATS; i++) add_step<<<N / THREADS / 2, THREADS>>>(x, 0, 0);
  return cuCtxDestroy(second) == CUDA_SUCCESS;
}

int main(int, char** argv) {
  std::map<std::string, bool (*)()> programs = {
      {"step", step},     {"data", data},     {"mutual", mutual},     {"threads", threads},
      {"memory", memory}, {"graphs", graphs}, {"contexts", contexts}, {"side_effects", side_effects}};
  bool right = programs.at(argv[1])();
  cudaDeviceSynchronize();
  cudaError_t error = cudaGetLastError();
  printf("%s: %s (%s)\n", argv[1], right ? "right" : "WRONG", cudaGetErrorString(error));
  return !right || error != cudaSuccess;
}
