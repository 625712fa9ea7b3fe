// The kernels of `warplens demo`. `make demo-kernels` turns them into kernels.ptx.
// Every kernel takes an n-by-n matrix and runs in blocks of 32 by 8 threads, one for each tile.

constexpr int TILE = 32, ROWS = 8;

extern "C" __global__ void transpose_naive(const float* in, float* out, int n) {
  int x = blockIdx.x * TILE + threadIdx.x, y = blockIdx.y * TILE + threadIdx.y;
  for (int row = 0; row < TILE; row += ROWS) out[x * n + y + row] = in[(y + row) * n + x];
}

template <int kWidth>
__device__ void transpose_through(float (*tile)[kWidth], const float* in, float* out, int n) {
  int x = blockIdx.x * TILE + threadIdx.x, y = blockIdx.y * TILE + threadIdx.y;
  for (int row = 0; row < TILE; row += ROWS) tile[threadIdx.y + row][threadIdx.x] = in[(y + row) * n + x];
  __syncthreads();
  x = blockIdx.y * TILE + threadIdx.x, y = blockIdx.x * TILE + threadIdx.y;
  for (int row = 0; row < TILE; row += ROWS) out[(y + row) * n + x] = tile[threadIdx.x][threadIdx.y + row];
}

extern "C" __global__ void transpose_tiled(const float* in, float* out, int n) {
  __shared__ float tile[TILE][TILE];
  transpose_through(tile, in, out, n);
}

extern "C" __global__ void transpose_padded(const float* in, float* out, int n) {
  __shared__ float tile[TILE][TILE + 1];
  transpose_through(tile, in, out, n);
}

extern "C" __global__ void polynomial(const float* in, float* out, int n) {
  int x = blockIdx.x * TILE + threadIdx.x, y = blockIdx.y * TILE + threadIdx.y;
  for (int row = 0; row < TILE; row += ROWS) {
    float value = in[(y + row) * n + x], sum = 1;
#pragma unroll 64
    for (int power = 0; power < 128; power++) sum = sum * value + 0.5f;
    out[(y + row) * n + x] = sum;
  }
}
