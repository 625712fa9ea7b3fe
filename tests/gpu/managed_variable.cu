// A program of its own, since a module with such a variable changes what may be replayed.
#include <cstdio>

__managed__ int rounds;
__managed__ float results[64];

__global__ void iterate(float factor) {
  float x = factor;
  for (int round = 0; round < rounds; ++round) x = fmaf(x, factor, 1);
  results[blockIdx.x * blockDim.x + threadIdx.x] = x;
}

int main() {
  rounds = 100;
  iterate<<<1, 32>>>(1);
  cudaDeviceSynchronize();
  float first = results[0];
  rounds = 300;
  iterate<<<2, 32>>>(1);
  cudaDeviceSynchronize();
  std::printf("%.0f %.0f\n", first, results[0]);
}
