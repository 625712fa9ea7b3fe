// One kernel for each of Hopper's tensor instructions: tensor_instructions ROUNDS.
// Each of 528 blocks of four warps runs its instruction 2,048 times.
#include <cuda_fp16.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>

constexpr int kBlocks = 528, kThreads = 128, kTimes = 2048;

#define FOUR(constraint, x) constraint(x[0]), constraint(x[1]), constraint(x[2]), constraint(x[3])
#define MMA_SYNC(form) \
  asm volatile("mma.sync.aligned." form " {%0,%1,%2,%3}, {%4,%4,%4,%4}, {%4,%4}, {%0,%1,%2,%3};" \
               : FOUR("+r", sum) : "r"(threadIdx.x))
#define MMA_SPARSE(form) \
  asm volatile("mma.sp::ordered_metadata.sync.aligned." form \
               " {%0,%1,%2,%3}, {%4,%4,%4,%4}, {%4,%4,%4,%4}, {%0,%1,%2,%3}, %5, 0;" \
               : FOUR("+r", sum) : "r"(threadIdx.x), "r"(0x44444444))
#define WGMMA(form, ending) \
  asm volatile("wgmma.fence.sync.aligned; wgmma.mma_async.sync.aligned." form \
               " {%0,%1,%2,%3}, %4, %4, 1" ending \
               "; wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;" \
               : FOUR("+r", sum) : "l"(tile))
#define HFMA2 asm volatile("fma.rn.f16x2 %0, %0, %1, %1;" : "+r"(sum[0]) : "r"(threadIdx.x))

#define KERNEL(name, work) \
  __global__ void name(uint32_t* out) { \
    __shared__ __align__(128) char matrix[4096]; \
    uint64_t tile = __cvta_generic_to_shared(matrix) >> 4; \
    uint32_t sum[4] = {}; \
    for (int i = 0; i < kTimes; ++i) { work; } \
    out[threadIdx.x] = sum[0] + sum[1] + sum[2] + sum[3] + tile; \
  }

KERNEL(sync_fp16, MMA_SYNC("m16n8k16.row.col.f32.f16.f16.f32"))
KERNEL(sync_bf16, MMA_SYNC("m16n8k16.row.col.f32.bf16.bf16.f32"))
KERNEL(sync_tf32, MMA_SYNC("m16n8k8.row.col.f32.tf32.tf32.f32"))
KERNEL(sync_int8, MMA_SYNC("m16n8k32.row.col.s32.s8.s8.s32"))
KERNEL(sparse_fp16, MMA_SPARSE("m16n8k32.row.col.f32.f16.f16.f32"))
KERNEL(group_fp16, WGMMA("m64n8k16.f32.f16.f16", ", 1, 1, 0, 0"))
KERNEL(group_bf16, WGMMA("m64n8k16.f32.bf16.bf16", ", 1, 1, 0, 0"))
KERNEL(group_tf32, WGMMA("m64n8k8.f32.tf32.tf32", ", 1, 1"))
KERNEL(group_fp8, WGMMA("m64n8k32.f32.e4m3.e4m3", ", 1, 1"))
KERNEL(group_int8, WGMMA("m64n8k32.s32.s8.s8", ""))
KERNEL(both, WGMMA("m64n8k32.s32.s8.s8", ""); MMA_SYNC("m16n8k16.row.col.f32.f16.f16.f32"))
KERNEL(packed_halves, HFMA2)

__global__ void sync_fp64(uint32_t* out) {
  double sum[2] = {}, x = threadIdx.x;
  for (int i = 0; i < kTimes; ++i) {
    asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1}, {%2}, {%2}, {%0,%1};"
                 : "+d"(sum[0]), "+d"(sum[1]) : "d"(x));
  }
  out[threadIdx.x] = sum[0] + sum[1];
}

int main(int, char** argv) {
  uint32_t* out;
  cudaMalloc(&out, kThreads * sizeof *out);
  for (int round = 0; round < std::atoi(argv[1]); ++round) {
    for (auto kernel : {sync_fp16, sync_bf16, sync_tf32, sync_int8, sparse_fp16, group_fp16,
                        group_bf16, group_tf32, group_fp8, group_int8, both, packed_halves,
                        sync_fp64})
      kernel<<<kBlocks, kThreads>>>(out);
  }
  cudaError_t error = cudaDeviceSynchronize();
  std::puts(cudaGetErrorString(error));
  return error;
}
