PYTHON ?= python3
BIN := .venv/bin
CONFIGURE := $(BIN)/cmake -S . -G Ninja -DCMAKE_BUILD_TYPE=Release \
  -DCMAKE_MAKE_PROGRAM=$(CURDIR)/$(BIN)/ninja \
  -DNVIDIA_HEADERS=$(CURDIR)/build/headers/nvidia/cu13/include

.PHONY: demo test test-sanitized lint test-gpu benchmark native cross wheel test-wheel check-wheel check-install

demo: native
	$(BIN)/warplens demo

test: native lint
	$(BIN)/pytest -n auto -rfEs $(PYTEST_FLAGS)

# The tests of threads and faults, on a collector built with ThreadSanitizer or AddressSanitizer.
test-sanitized: test-with-thread test-with-address

test-with-%: native
	$(CONFIGURE) -B build/$* -DWARPLENS_SANITIZER=$*
	$(BIN)/cmake --build build/$* --target warplens_collector
	SANITIZER=$* $(BIN)/pytest -n auto -rfEs tests/collector/test_no_harm.py \
	  tests/collector/test_graphs.py tests/collector/test_replay.py

lint: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/clang-format --dry-run -Werror $$(find collector tests -name '*.cpp' -o -name '*.h')
	$(BIN)/mypy
	$(BIN)/lint-imports
	npx --yes @biomejs/biome@2.6.11 ci --error-on-warnings

# These two need a GPU, nvcc, ncu and PyTorch.
test-gpu: native
	$(BIN)/pytest -m gpu

benchmark: native
	$(BIN)/python benchmarks/run.py
	rm -rf build/field && $(BIN)/python benchmarks/field.py build/field

# The collector, with warnings as errors, and the fake GPU that the tests run it on.
native: build/cmake/build.ninja
	$(BIN)/cmake --build build/cmake
	$(BIN)/cmake --install build/cmake --prefix src --strip

build/cmake/build.ninja: .venv/ready
	$(CONFIGURE) -B build/cmake -DWARPLENS_STRICT=ON
	touch $@

# The native parts for Jetson and Grace, which only proves that they compile and link.
cross: .venv/ready
	$(CONFIGURE) -B build/aarch64 -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 \
	  -DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++ -DCMAKE_CXX_FLAGS=-Werror
	$(BIN)/cmake --build build/aarch64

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

# A release: the source archive, and from it one wheel for every Python. It needs micromamba.
GLIBC := 2.17
RELEASE := build/release
TOOLCHAIN := build/toolchain-$(GLIBC)

wheel: $(RELEASE)/ready $(TOOLCHAIN)/ready
	rm -rf dist $(RELEASE)/out
	CXX=$(CURDIR)/$(TOOLCHAIN)/bin/x86_64-conda-linux-gnu-g++ \
	  $(RELEASE)/bin/python -m build --outdir $(RELEASE)/out
	PATH=$(CURDIR)/$(RELEASE)/bin:"$$PATH" auditwheel repair --only-plat --wheel-dir dist \
	  --plat manylinux_$(subst .,_,$(GLIBC))_x86_64 $(RELEASE)/out/*.whl
	cp $(RELEASE)/out/*.tar.gz dist

# The tests, on the wheel's native parts: an older glibc takes libstdc++ down other paths.
test-wheel: native wheel
	unzip -qo dist/*.whl '*/libwarplens_collector.so' '*/warplens-sampler' -d src
	$(BIN)/pytest -n auto -rfEs $(PYTEST_FLAGS)

check-wheel: wheel
	.ci/check-install $(PYTHON) $(CURDIR)/dist/*.whl

# The git URL is that of the last commit, so it lacks what is not committed.
check-install: check-wheel
	.ci/check-install $(PYTHON) git+file://$(CURDIR)@$$(git rev-parse HEAD)

$(RELEASE)/ready: pyproject.toml
	$(PYTHON) -m venv $(RELEASE)
	$(RELEASE)/bin/pip install --quiet --upgrade pip
	$(RELEASE)/bin/pip install --quiet --group release
	touch $@

# The compiler's specs file would put this folder in the wheel's library search path.
$(TOOLCHAIN)/ready:
	micromamba create --yes --quiet --prefix $(CURDIR)/$(TOOLCHAIN) --channel conda-forge \
	  gxx_impl_linux-64=13 sysroot_linux-64=$(GLIBC)
	rm $(TOOLCHAIN)/lib/gcc/*/*/specs
	touch $@
