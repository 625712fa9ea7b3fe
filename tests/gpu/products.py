"""One matrix product in each precision, each in an NVTX range of its name."""

import torch

M, N, K = 2048, 4096, 3072

if __name__ == "__main__":
    kinds = {
        "fp32": torch.float32,
        "tf32": torch.float32,
        "bf16": torch.bfloat16,
        "fp16": torch.float16,
        "fp64": torch.float64,
    }
    for name, dtype in kinds.items():
        torch.backends.cuda.matmul.allow_tf32 = name == "tf32"
        a, b = torch.randn(M, K, dtype=dtype).cuda(), torch.randn(K, N, dtype=dtype).cuda()
        with torch.cuda.nvtx.range(name):
            a @ b
    torch.cuda.synchronize()
