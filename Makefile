PYTHON ?= python3
SETS = native
TARGETS = all
BIN := .venv/bin
export PATH := $(CURDIR)/$(BIN):$(PATH)
# Tests start many interpreters, each of which would otherwise compile all that it imports.
unexport PYTHONDONTWRITEBYTECODE
PYTEST := $(BIN)/pytest -q -n 2 --dist worksteal
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check
PEERS := .venv/peers
SEEDS = $(if $(QUICK),1,3)
# Prints the requirements of an extra.
EXTRA := $(BIN)/python -c "import sys, tomllib; print(*tomllib.load(open('pyproject.toml', 'rb'))['project']['optional-dependencies'][sys.argv[1]], sep='\n')"
CPP_FILES = $(shell find cpp tests bench docs -name '*.[ch]pp')

.PHONY: demo test test-sets test-slow sanitize lint format build stub bench bench-wide bench-docs clean

demo: build
	$(BIN)/python docs/examples/baseball.py

# The quick loop. One build keeps every core busy with the package and the C++ tests.
test test-sets: TARGETS = all;cpp_tests
test: build .venv/test-installed
	ctest --test-dir build --output-on-failure
	$(PYTEST) -m 'not slow'

# What depends on the lanes, on each other instruction set that this processor has.
test-sets test-slow bench-wide: SETS = all
test-sets: build .venv/test-installed
	ctest --test-dir build --output-on-failure --parallel 2
	others=$$($(BIN)/python -c 'from hastings import _core; print(*_core.supported_sets[:-1])') && \
	for name in $$others; do \
		HASTINGS_SIMD=$$name $(PYTEST) -m 'not slow' tests/kernels tests/graph \
			tests/targets/test_targets.py tests/project/test_installation.py || exit; \
	done

test-slow: build .venv/test-installed
	$(PYTEST) -m slow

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
		--config-settings=cmake.define.HASTINGS_SETS=$(SETS) \
		--config-settings='build.targets=$(TARGETS)'

# Renews the types of the compiled core, after a change to cpp/bindings.
stub: build .venv/lint-installed
	$(BIN)/python cpp/bindings/stub.py python/hastings/_core/core.pyi
	$(BIN)/ruff format --quiet python/hastings/_core/core.pyi

# ONLY=line,glmm chooses workloads, or parts of bench-wide. QUICK=1 runs one seed.
bench: build $(PEERS)/installed
	$(PEERS)/bin/python -m bench.versus --seeds $(SEEDS) $(if $(ONLY),--only $(ONLY))

bench-wide: build $(PEERS)/installed
	cmake --build build --target benchmarks
	$(PEERS)/bin/python -m bench.wide $(if $(ONLY),--only $(ONLY))

# Pastes the latest tables of both into docs/performance.md.
bench-docs:
	$(BIN)/python -m bench.report

clean:
	rm -rf .venv build dist

.venv/build-installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(PIP) scikit-build-core pybind11 cmake ninja 'cmeel-eigen<4' numpy scipy tqdm cloudpickle
	$(PIP) --no-deps 'pythran==0.19.*'
	touch $@

# The tests import little of these large packages, so bytecode is left until then.
.venv/%-installed: .venv/build-installed
	$(EXTRA) $* > $@.txt
	$(PIP) --no-compile --requirement $@.txt
	touch $@

# The peers get an environment of their own, so that they cannot change the versions under test.
# It finds hastings in .venv, after its own packages.
$(PEERS)/installed: .venv/build-installed
	$(PYTHON) -m venv --clear $(PEERS)
	$(EXTRA) bench > $@.txt
	$(PEERS)/bin/python -m pip install --quiet --disable-pip-version-check --requirement $@.txt
	$(BIN)/python -c "import site; print(f'import site; site.addsitedir({site.getsitepackages()[0]!r})')" \
		> "$$($(PEERS)/bin/python -c 'import site; print(site.getsitepackages()[0])')/hastings.pth"
	touch $@
