"""Launches the demo's kernels. With --probe: one small launch on every GPU, for `doctor`."""

import sys
from pathlib import Path

from warplens.errors import WarplensError
from warplens.nvidia.driver import Driver

KERNELS = ("transpose_naive", "transpose_tiled", "transpose_padded", "polynomial")
TILE, ROWS = 32, 8


def launch(driver: Driver, device: int, kernels: tuple[str, ...], size: int, repeats: int) -> None:
    with driver.context(device):
        module = driver.load(Path(__file__).with_name("kernels.ptx").read_bytes())
        source, result = (driver.allocate(size * size * 4) for _ in range(2))
        grid = (size // TILE, size // TILE, 1)
        for name in kernels * repeats:
            driver.launch(module, name, grid, (TILE, ROWS, 1), [source, result, size])


def main() -> None:
    driver = Driver()
    if sys.argv[1:] == ["--probe"]:
        for device in range(driver.device_count()):
            launch(driver, device, KERNELS[-1:], size=256, repeats=1)
    else:
        launch(driver, 0, KERNELS, size=8192, repeats=20)


try:
    main()
except WarplensError as error:
    sys.exit(str(error))
