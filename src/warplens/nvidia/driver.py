"""Just enough of the CUDA driver to launch kernels from PTX."""

import contextlib
import ctypes
from collections.abc import Iterator, Sequence
from ctypes import byref, c_size_t, c_uint64, c_void_p

from warplens.nvidia.calls import NvidiaError


class Driver:
    def __init__(self) -> None:
        try:
            self._library = ctypes.CDLL("libcuda.so.1")
        except OSError as error:
            raise NvidiaError(f"Cannot load the CUDA driver: {error}") from None
        self._call("cuInit", 0)

    def device_count(self) -> int:
        count = ctypes.c_int()
        self._call("cuDeviceGetCount", byref(count))
        return count.value

    @contextlib.contextmanager
    def context(self, device: int) -> Iterator[None]:
        context = c_void_p()
        self._call("cuDevicePrimaryCtxRetain", byref(context), device)
        self._call("cuCtxSetCurrent", context)
        yield
        self._call("cuCtxSynchronize")
        self._call("cuDevicePrimaryCtxRelease_v2", device)

    def load(self, ptx: bytes) -> c_void_p:
        module = c_void_p()
        self._call("cuModuleLoadData", byref(module), ptx)
        return module

    def allocate(self, size: int) -> int:
        address = c_uint64()
        self._call("cuMemAlloc_v2", byref(address), c_size_t(size))
        self._call("cuMemsetD8_v2", address, 0x3C, c_size_t(size))
        return address.value

    def launch(
        self,
        module: c_void_p,
        name: str,
        grid: Sequence[int],
        block: Sequence[int],
        arguments: Sequence[int],
    ) -> None:
        """Arguments are pointers or non-negative integers, which little-endian memory lets share
        a type.
        """
        function, values = c_void_p(), [c_uint64(argument) for argument in arguments]
        self._call("cuModuleGetFunction", byref(function), module, name.encode())
        pointers = (c_void_p * len(values))(*map(ctypes.addressof, values))
        self._call("cuLaunchKernel", function, *grid, *block, 0, None, pointers, None)

    def _call(self, name: str, *arguments: object) -> None:
        if status := getattr(self._library, name)(*arguments):
            text = ctypes.c_char_p()
            self._library.cuGetErrorName(status, byref(text))
            raise NvidiaError(f"{name} failed: {(text.value or b'error %d' % status).decode()}")
