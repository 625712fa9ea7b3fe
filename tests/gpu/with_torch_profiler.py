"""A program that uses CUPTI itself, through torch.profiler."""

import torch

x = torch.ones(1 << 20, device="cuda")
with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]):
    for _ in range(50):
        x += 1
for _ in range(50):
    x += 1
print(int(x[0]))
