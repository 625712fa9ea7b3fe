// readers MEGABYTES KERNELS: kernels that read one buffer and write nothing, 40 times over.
#include <cstdlib>

__global__ void search(const float4* x, float* found) {
  float4 v = x[(blockIdx.y * gridDim.x + blockIdx.x) * blockDim.x + threadIdx.x];
  if (v.x + v.y + v.z + v.w == 7) *found = 1;
}

int main(int, char** arguments) {
  unsigned bytes = std::atoi(arguments[1]) << 20, kernels = std::atoi(arguments[2]);
  float4* x;
  float* found;
  cudaMalloc(&x, bytes);
  cudaMalloc(&found, sizeof *found);
  cudaMemset(x, 0, bytes);
  for (int round = 0; round < 40; ++round) {
    // Each shape of grid counts as a kernel of its own.
    for (unsigned i = 0; i < kernels; ++i)
      search<<<dim3(bytes / 4096 >> i, 1 << i), 256>>>(x, found);
  }
  return cudaDeviceSynchronize();
}
