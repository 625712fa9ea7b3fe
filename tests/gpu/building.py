"""Compiling the CUDA programs that the tests run."""

import subprocess
from concurrent.futures import ThreadPoolExecutor


def build(source, folder, *flags, arch="native"):
    program = folder / source.stem
    command = ["nvcc", "-O3", "-lineinfo", f"-arch={arch}", source, *flags, "-o", program]
    subprocess.run(command, check=True)
    return program


def build_all(sources, folder, *flags):
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda source: build(source, folder, *flags), sources))
    return folder
