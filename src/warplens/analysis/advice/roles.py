"""Whose a kernel is, and what it does, from its name and from the stack that launched it."""

import functools
import itertools
import re
from collections.abc import Iterable
from typing import Literal

Framework = Literal["pytorch", "jax", "cupy", "cuda"]
Role = Literal[
    "own", "layout", "product", "cast", "gather", "scatter", "foreach", "pointwise", "library"
]
"""`own` is the user's kernel. `pointwise` includes reductions, and `library` is all the rest."""

_XLA = r"^((loop|input|triton)_\w*)?fusion[_\d]*$|^wrapped_[a-z_]+[_\d]*$|^gemm_fusion"
_FRAMEWORKS: dict[Framework, re.Pattern[str]] = {
    "pytorch": re.compile(r"\b(at|c10|at_cuda_detail)::|^triton_(poi|red|per|tem|for)_"),
    "jax": re.compile(rf"{_XLA}|stream_executor::"),
    "cupy": re.compile(r"^cupyx?_"),
}
# The first that matches.
_ROLES: dict[Role, str] = {
    "layout": r"nchwToNhwc|nhwcToNchw",
    "product": (
        r"^nvjet_|xmma|^(void )?cutlass\w*::Kernel2?<|^_ZN\d+cutlass__|_convolve_sgemm|^gemm_fusion"
        r"|^(cudnn_)?(maxwell|volta|turing|ampere|hopper)_\w*(gemm|cudnn)|^(void )?sgemm_largek"
    ),
    "cast": (
        r"at::native::.*(direct|float16)_copy_kernel|^cupy_copy"
        r"|^wrapped_(convert|transpose|copy)[_\d]*$"
    ),
    "gather": (
        r"at::native::.*(vectorized_gather_kernel|indexSelect|\bindex_kernel_impl"
        r"|scatter_gather_internal_kernel<false)|^cupy_take|^(wrapped|loop)_gather"
    ),
    "scatter": (
        r"at::native::.*(indexFunc|scatter_gather_internal_kernel<true).*ReduceAdd"
        r"|indexing_backward_kernel|^cupy_scatter_add|^(wrapped|input)_scatter"
    ),
    "foreach": r"at::native::.*multi_tensor_apply_kernel(?!.*Fused)",
    # XLA names a fusion of one operation after it, and cupy.fuse names its own after the function.
    "pointwise": (
        r"at::native::((vectorized_|unrolled_)?elementwise|reduce)_kernel<"
        r"|^wrapped_[a-z_]+[_\d]*$|^loop_[a-z]+_fusion$|^cupy_(?!random|concatenate|scan)"
    ),
    "library": "|".join(pattern.pattern for pattern in _FRAMEWORKS.values())
    + (
        r"|cudnn|cublas|cusparse|cusolver|\bnccl[A-Z_]|\b(cub|thrust|tensorflow|fbgemm_gpu)::"
        r"|onnxruntime::|pytorch_flash::|^fmha_cutlass|splitKreduce|\b(regular|vector)_fft"
        r"|\(anonymous namespace\)::softmax_warp_|^(void )?fft2d_"
    ),
}
_ROLE_PATTERNS = {role: re.compile(pattern) for role, pattern in _ROLES.items()}

_INSTALLED = re.compile(r"/(site|dist)-packages/")
# These launch whatever kernel they are given.
_LAUNCHERS = re.compile(
    r"-packages/(triton|cupy\w*|numba\w*|pycuda|cuda|warp|taichi|nvidia\w*|cutlass|jax\w*|warplens"
    r"|torch/(?!nn/(functional|modules/(?!module\.py))))"
)


@functools.lru_cache(4096)
def role_of(signature: str) -> Role:
    found = (role for role, pattern in _ROLE_PATTERNS.items() if pattern.search(signature))
    return next(found, "own")


def framework_of(signatures: Iterable[str]) -> Framework:
    """In whose terms to speak: the first one's that has any, so give the costliest first."""
    found = (name for s in signatures for name, pattern in _FRAMEWORKS.items() if pattern.search(s))
    return next(found, "cuda")


def is_a_packages(frames: Iterable[tuple[str, bool]]) -> bool:
    """Whether an installed package chose the kernel, by each frame's file and `own`, inside out."""
    inside = (file for file, _ in itertools.takewhile(lambda frame: not frame[1], frames))
    return any(_INSTALLED.search(file) and not _LAUNCHERS.search(file) for file in inside)
