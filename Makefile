PYTHON ?= python3
SETS = all
BIN := .venv/bin
export PATH := $(CURDIR)/$(BIN):$(PATH)
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check
CPP_FILES = $(shell find cpp tests bench docs -name '*.[ch]pp')

.PHONY: demo test sanitize lint format build benchmarks clean

# The demo needs only the instruction set of this processor.
demo: SETS = native
demo: build
	$(BIN)/python docs/examples/baseball.py

test: build .venv/test-installed
	cmake --build build --target cpp_tests
	ctest --test-dir build --output-on-failure --parallel 2
	$(BIN)/pytest -q -n 2 --dist worksteal

# ThreadSanitizer cannot share a build with the others.
sanitize: sanitize-address sanitize-thread
sanitize-address: SANITIZERS = address,undefined
sanitize-thread: SANITIZERS = thread

# Unoptimised, since instrumented code takes far longer to optimise than to run. setarch fixes the
# layout of memory, without which the sanitizers of g++ 12 fail to start on recent kernels.
sanitize-%: .venv/build-installed
	cmake -S . -B build/$@ -G Ninja -DHASTINGS_DEVELOP=ON -DHASTINGS_SETS=native \
		-DCMAKE_BUILD_TYPE=Debug -DPython_EXECUTABLE=$(CURDIR)/$(BIN)/python \
		-DCMAKE_CXX_FLAGS_DEBUG="-g1 -D_GLIBCXX_ASSERTIONS -fsanitize=$(SANITIZERS) \
		-fno-sanitize-recover=all"
	cmake --build build/$@ --target cpp_tests
	setarch -R ctest --test-dir build/$@ --output-on-failure

lint: .venv/lint-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/clang-format --dry-run --Werror $(CPP_FILES)
	$(BIN)/mypy

format: .venv/lint-installed
	$(BIN)/ruff check --fix-only --quiet .
	$(BIN)/ruff format --quiet .
	$(BIN)/clang-format -i $(CPP_FILES)

# An editable install. It recompiles only what has changed.
build: .venv/build-installed
	$(PIP) --no-build-isolation --no-deps --editable . \
		--config-settings=build-dir=build --config-settings=cmake.define.HASTINGS_DEVELOP=ON \
		--config-settings=cmake.define.HASTINGS_SETS=$(SETS)

benchmarks: build
	cmake --build build --target benchmarks

clean:
	rm -rf .venv build dist

.venv/build-installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(PIP) scikit-build-core pybind11 cmake ninja 'cmeel-eigen<4' numpy scipy tqdm cloudpickle
	$(PIP) --no-deps pythran
	touch $@

.venv/%-installed: .venv/build-installed
	$(BIN)/python -c "import tomllib; print(*tomllib.load(open('pyproject.toml', 'rb'))['project']['optional-dependencies']['$*'], sep='\n')" > $@.txt
	$(PIP) --requirement $@.txt
	touch $@
