"""Prints what Triton's autotuner and cuDNN's benchmark choose and measure, as JSON."""

import json

import torch
import triton
import triton.language as tl


# Each candidate does a fifth more work than the last, so only the first is a right choice.
@triton.autotune([triton.Config({"ROUNDS": rounds}) for rounds in (200, 240, 288)], key=[])
@triton.jit
def candidate(pointer, ROUNDS: tl.constexpr):
    offsets = tl.program_id(0) * 1024 + tl.arange(0, 1024)
    x = tl.load(pointer + offsets)
    for _ in range(ROUNDS):
        x = x * x * 0.5 + 0.25
    tl.store(pointer + offsets, x)


x = torch.rand(1 << 23, device="cuda")
torch.backends.cudnn.benchmark = True
convolution = torch.nn.Conv2d(128, 128, 3, padding=1).cuda().half()
image = torch.randn(64, 128, 56, 56, device="cuda", dtype=torch.half)
with torch.no_grad():
    for _ in range(100):
        candidate[(x.numel() // 1024,)](x)
        convolution(image)
torch.cuda.synchronize()
timings = [times[0] for times in candidate.configs_timings.values()]
print(json.dumps({"rounds": candidate.best_config.kwargs["ROUNDS"], "timings_ms": timings}))
