"""A small CUDA program that needs only the driver, and a recording of it."""

import sys
from pathlib import Path

COMMAND = [sys.executable, "-m", "warplens.demo"]
RECORDING = Path(__file__).with_name("recording.warplens")
