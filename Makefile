PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint test-gpu benchmark native

demo: native
	$(BIN)/warplens demo

test: native lint
	$(BIN)/pytest -n auto

lint: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/clang-format --dry-run -Werror collector/*.cpp collector/*.h tests/fake/*.cpp tests/fake/*.h
	$(BIN)/mypy
	$(BIN)/lint-imports

# These two need a GPU, nvcc, ncu and PyTorch.
test-gpu: native
	$(BIN)/pytest -m gpu

benchmark: native
	$(BIN)/python benchmarks/run.py

# The collector, with warnings as errors, and the fake GPU that the tests run it on.
native: build/cmake/build.ninja
	$(BIN)/cmake --build build/cmake
	$(BIN)/cmake --install build/cmake --prefix src --strip

build/cmake/build.ninja: .venv/ready
	$(BIN)/cmake -S . -B build/cmake -G Ninja -DWARPLENS_STRICT=ON \
	  -DCMAKE_BUILD_TYPE=Release -DCMAKE_MAKE_PROGRAM=$(CURDIR)/$(BIN)/ninja \
	  -DNVIDIA_HEADERS=$(CURDIR)/build/headers/nvidia/cu13/include
	touch $@

.venv/ready: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --upgrade pip
	$(BIN)/pip install --quiet --group dev --editable '.[all]' --config-settings wheel.cmake=false
	$(BIN)/pip install --quiet --upgrade --target build/headers --group headers
	touch $@

# PTX 7.0 for sm_70, so that every supported driver and GPU takes it; the kernels use nothing newer.
.PHONY: demo-kernels
demo-kernels:
	nvcc -O3 -ptx src/warplens/demo/kernels.cu -o - | grep -v '^//' | cat -s \
	  | sed 's/^\.version .*/.version 7.0/; s/^\.target .*/.target sm_70/' > src/warplens/demo/kernels.ptx
