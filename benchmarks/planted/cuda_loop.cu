// A healthy CUDA loop with one planted cause of idle time.
//
//   nvcc -O2 -g -arch=native -o cuda_loop cuda_loop.cu
//   [FIX=1] ./cuda_loop healthy|allocating|host-sync|host-code|launching|data-loading
//
// FIX applies the cure. A comment names the cause on each guilty line, for judge.py.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <string>
#include <vector>

constexpr int kSteps = 200, kCells = 1 << 25, kParts = 200;

// A cell is four floats: with one, a thread has too few bytes in flight to keep DRAM busy.
__global__ void smooth(const float4* from, float4* to) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  float4 a = from[max(i - 1, 0)], b = from[i], c = from[min(i + 1, kCells - 1)];
  auto mean = [](float a, float b, float c) { return (a + 2 * b + c) / 4; };
  to[i] = {mean(a.x, b.x, c.x), mean(a.y, b.y, c.y), mean(a.z, b.z, c.z), mean(a.w, b.w, c.w)};
}

__global__ void heat(float4* cells) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  float4 cell = cells[i];
  cells[i] = {cell.x + 0.5f, cell.y + 0.5f, cell.z + 0.5f, cell.w + 0.5f};
}

__global__ void damp(float* cells) { cells[blockIdx.x * blockDim.x + threadIdx.x] *= 0.999f; }

volatile double sink = 1;

void planted(const std::string& fault, bool fix, float* cells, FILE* input) {
  static std::vector<float> host(8 << 20);
  if (fault == "allocating" && !fix) {
    void* scratch;
    cudaMalloc(&scratch, size_t{4} << 30);  // cause: allocating
    cudaFree(scratch);                      // cause: allocating
  } else if (fault == "host-sync") {
    for (int part = 0; part < (fix ? 1 : kParts); ++part) {
      damp<<<fix ? kParts : 1, 256>>>(cells + part * 256);
      cudaMemcpy(host.data(), cells, 4, cudaMemcpyDeviceToHost);  // cause: host-sync
    }
  } else if (fault == "launching") {
    for (int part = 0; part < (fix ? 1 : 5 * kParts); ++part) {
      damp<<<fix ? 5 * kParts : 1, 256>>>(cells + part * 256);  // cause: launching
    }
  } else if (fault == "host-code" && !fix) {
    for (int i = 0; i < 500000; ++i) sink = 1 + 1 / sink;  // cause: host-code
  } else if (fault == "data-loading" && !fix) {
    rewind(input);
    sink = fread(host.data(), sizeof(float), host.size(), input);  // cause: data-loading
  }
}

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  const char* fix = getenv("FIX");
  FILE* input = tmpfile();
  std::vector<char> zeros(32 << 20);
  fwrite(zeros.data(), 1, zeros.size(), input);
  float4 *a, *b;
  cudaMalloc(&a, kCells * sizeof(float4));
  cudaMalloc(&b, kCells * sizeof(float4));
  cudaMemset(a, 0, kCells * sizeof(float4));

  std::vector<double> times;
  for (int step = 0; step < kSteps; ++step) {
    auto start = std::chrono::steady_clock::now();
    planted(argv[1], fix && *fix, &a->x, input);
    heat<<<kCells / 256, 256>>>(a);
    for (int sweep = 0; sweep < 6; ++sweep) {
      smooth<<<kCells / 256, 256>>>(a, b);
      smooth<<<kCells / 256, 256>>>(b, a);
    }
    if (cudaDeviceSynchronize() != cudaSuccess) return 1;
    std::chrono::duration<double, std::milli> took = std::chrono::steady_clock::now() - start;
    if (step >= kSteps / 4) times.push_back(took.count());
  }
  std::sort(times.begin(), times.end());
  printf("step took %.3f ms\n", times[times.size() / 2]);
  printf("mean step %.3f ms\n", std::accumulate(times.begin(), times.end(), 0.0) / times.size());
}
