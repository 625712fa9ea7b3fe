"""Finding and binding NVIDIA's libraries: the only code that touches ctypes."""
