// Everyday CUDA idioms. Each prints what it computed, which profiling must not change.
#include <cooperative_groups.h>

#include <cassert>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <numeric>
#include <string>
#include <thread>
#include <vector>

constexpr int N = 1 << 22, THREADS = 256, BLOCKS = N / THREADS;
constexpr size_t BYTES = N * sizeof(float);

__device__ int tid() { return blockIdx.x * blockDim.x + threadIdx.x; }
__global__ void add(float* x, float y) { x[tid()] += y; }

float* zeroed() {
  float* x;
  cudaMalloc(&x, BYTES);
  cudaMemset(x, 0, BYTES);
  return x;
}

double sum(const float* x) {
  std::vector<float> host(N);
  cudaMemcpy(host.data(), x, BYTES, cudaMemcpyDefault);
  return std::accumulate(host.begin(), host.end(), 0.0);
}

double managed() {
  float* x;
  cudaMallocManaged(&x, BYTES);
  for (int round = 0; round < 3; ++round) {
    for (int i = 0; i < N; ++i) x[i] = round ? x[i] * 2 : 1;
    add<<<BLOCKS, THREADS>>>(x, 1);
    cudaDeviceSynchronize();
  }
  double total = std::accumulate(x, x + N, 0.0);
  cudaFree(x);
  return total;
}

__constant__ float weight;
__device__ unsigned visits;
__global__ void weigh(float* x) {
  x[tid()] += weight;
  if (!threadIdx.x) atomicAdd(&visits, 1);
}

double symbols() {
  float* x = zeroed();
  for (float value : {1.f, 10.f}) {
    cudaMemcpyToSymbol(weight, &value, sizeof value);
    weigh<<<BLOCKS, THREADS>>>(x);
  }
  unsigned count = 0;
  cudaMemcpyFromSymbol(&count, visits, sizeof count);
  return sum(x) + count;
}

__global__ void look_up(float* x, cudaTextureObject_t texture) {
  x[tid()] += tex2D<float>(texture, threadIdx.x, blockIdx.x % THREADS);
}

double texture() {
  std::vector<float> ones(THREADS * THREADS, 1);
  cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
  cudaResourceDesc resource{};
  cudaMallocArray(&resource.res.array.array, &format, THREADS, THREADS);
  size_t row = THREADS * sizeof(float);
  cudaMemcpy2DToArray(resource.res.array.array, 0, 0, ones.data(), row, row, THREADS,
                      cudaMemcpyHostToDevice);
  cudaTextureDesc reading{};
  cudaTextureObject_t texture;
  cudaCreateTextureObject(&texture, &resource, &reading, nullptr);
  float* x = zeroed();
  look_up<<<BLOCKS, THREADS>>>(x, texture);
  cudaDeviceSynchronize();
  cudaDestroyTextureObject(texture);
  cudaFreeArray(resource.res.array.array);
  return sum(x);
}

__global__ void in_step(float* x) {
  x[tid()] += 1;
  cooperative_groups::this_grid().sync();
  x[N - 1 - tid()] += x[0];
}

double cooperative() {
  float* x = zeroed();
  void* arguments[] = {&x};
  cudaLaunchCooperativeKernel(in_step, 16, THREADS, arguments);
  return sum(x);
}

double stream_ordered() {
  cudaStream_t stream;
  cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  float *x, *kept = zeroed();
  cudaDeviceSynchronize();
  cudaMallocAsync(&x, BYTES, stream);
  cudaMemsetAsync(x, 0, BYTES, stream);
  add<<<BLOCKS, THREADS, 0, stream>>>(x, 1);
  cudaMemcpyAsync(kept, x, BYTES, cudaMemcpyDefault, stream);
  add<<<BLOCKS / 2, THREADS, 0, stream>>>(x, 1);
  cudaFreeAsync(x, stream);
  cudaStreamSynchronize(stream);
  cudaStreamDestroy(stream);
  return sum(kept);
}

double pipeline() {
  constexpr int kParts = 4, kPart = N / kParts;
  float *host, *x = zeroed();
  cudaMallocHost(&host, BYTES);
  std::fill(host, host + N, 1);
  int callbacks[kParts] = {};
  for (int part = 0, at = 0; part < kParts; ++part, at += kPart) {
    cudaStream_t stream;
    cudaStreamCreate(&stream);
    cudaMemcpyAsync(x + at, host + at, BYTES / kParts, cudaMemcpyDefault, stream);
    add<<<BLOCKS / kParts, THREADS, 0, stream>>>(x + at, part);
    cudaMemcpyAsync(host + at, x + at, BYTES / kParts, cudaMemcpyDefault, stream);
    cudaLaunchHostFunc(stream, [](void* count) { ++*static_cast<int*>(count); }, callbacks + part);
  }
  cudaDeviceSynchronize();
  return std::accumulate(host, host + N, 0.0) + std::accumulate(callbacks, callbacks + kParts, 0);
}

// Uploads `count` floats, changes them on both sides, and frees the device's copy.
double stage(float* host, int count) {
  float* x = zeroed();
  std::fill(host, host + count, 1);
  cudaMemcpyAsync(x, host, count * sizeof(float), cudaMemcpyDefault);
  cudaDeviceSynchronize();
  add<<<BLOCKS, THREADS>>>(x, 1);
  std::fill(host, host + count, 5);
  std::vector<std::string> neighbours(100, std::string(40, 'n'));
  double total = sum(x);
  cudaFree(x);
  for (const std::string& neighbour : neighbours) total += neighbour[39];
  return std::accumulate(host, host + count, total);
}

double pinned() {
  float* host;
  cudaMallocHost(&host, BYTES);
  double total = stage(host, N);
  cudaFreeHost(host);
  return total;
}

double registered(float* host, int count) {
  int error = cudaHostRegister(host, count * sizeof(float), cudaHostRegisterDefault);
  double total = stage(host, count);
  cudaHostUnregister(host);
  return total + error;
}

double registered_heap() { return registered(std::vector<float>(500).data(), 500); }

double registered_stack() {
  float host[16];
  return registered(host, 16);
}

double host_threads() {
  std::vector<double> sums(4);
  std::vector<std::thread> threads;
  for (double& own : sums) {
    threads.emplace_back([&own] {
      float* x = zeroed();
      add<<<BLOCKS, THREADS, 0, cudaStreamPerThread>>>(x, 1);
      own = sum(x);
      cudaFree(x);
    });
  }
  for (std::thread& thread : threads) thread.join();
  return std::accumulate(sums.begin(), sums.end(), 0.0);
}

double refused_launch() {
  float* x = zeroed();
  add<<<1, THREADS, 1 << 20>>>(x, 1);
  int error = cudaGetLastError();
  add<<<BLOCKS, THREADS>>>(x, 1);
  return sum(x) + error;
}

__global__ void check(float* x) { assert(tid() || x[0] == 0); }

double failed_assertion() {
  float* x = zeroed();
  add<<<BLOCKS, THREADS>>>(x, 1);
  check<<<1, 1>>>(x);
  return cudaDeviceSynchronize();
}

double shell_command() {
  float* x = zeroed();
  add<<<BLOCKS, THREADS>>>(x, 1);
  int status = std::system("exit 3");
  return sum(x) + status;
}

int main(int, char** arguments) {
  std::map<std::string, double (*)()> idioms = {
      {"managed", managed},
      {"symbols", symbols},
      {"texture", texture},
      {"cooperative", cooperative},
      {"stream_ordered", stream_ordered},
      {"pipeline", pipeline},
      {"pinned", pinned},
      {"registered_heap", registered_heap},
      {"registered_stack", registered_stack},
      {"host_threads", host_threads},
      {"refused_launch", refused_launch},
      {"failed_assertion", failed_assertion},
      {"shell_command", shell_command}};
  double result = idioms.at(arguments[1])();
  std::printf("%.0f, %s\n", result, cudaGetErrorName(cudaDeviceSynchronize()));
}
