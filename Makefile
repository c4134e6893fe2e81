PYTHON ?= python3
DEVICE_PYTHON ?= $(PYTHON)
# tflite-runtime has no wheels beyond Python 3.11.
LEGACY_PYTHON ?= $(PYTHON)
# The path of uv, to install with it in place of pip. It is several times faster.
UV ?=
# The processes that share a lane's tests. With 0, pytest runs them itself.
WORKERS ?= 0
# Where the emulator and the Arm Python are unpacked.
ARM ?= $(CURDIR)/build/arm

BIN := .venv/bin
install = $(if $(UV),$(UV) pip install --quiet --python $(1)/bin/python,$(1)/bin/python -m pip install --quiet --disable-pip-version-check)
SOURCES := $(shell find edge_pad converter/edge_pad_converter -type f -not -path '*/__pycache__/*')
WHEEL := $$(ls build/wheel/*.whl)
# The tests run from build/, so that they import the installed wheel and not this checkout.
PYTEST := -m pytest -q -p no:cacheprovider
IN_PARALLEL := --numprocesses $(WORKERS) --dist worksteal --durations 10

.PHONY: demo test test-converter lint test-device test-board test-legacy test-arm test-installs clean
.PHONY: changed-legacy changed-arm changed-installs

demo: .venv/device
	$(BIN)/edge-pad demo

test: .venv/all
	$(BIN)/pytest -q $(IN_PARALLEL)

test-converter: .venv/all
	$(BIN)/pytest -q $(IN_PARALLEL) converter/tests

# import-linter needs Python 3.11.
lint: .venv/all
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy

# Every test of the device side, with the newest libraries and no TensorFlow. On a Pi or a Jetson, run this one.
test-device test-board: build/wheel
	$(DEVICE_PYTHON) -m venv --clear build/device
	$(call install,build/device) "$(WHEEL)[serve,onnx,ncnn]" aiosmtpd distributed pytest pytest-xdist playwright
	cd build && device/bin/python $(PYTEST) $(IN_PARALLEL) ../firmware_tests

# tflite-runtime 2.14 and NumPy 1, with no Numba.
test-legacy: build/wheel build/exported.tflite
	$(LEGACY_PYTHON) -m venv --clear build/legacy
	$(call install,build/legacy) -r requirements-legacy.txt "tflite-runtime==2.14.0" pytest
	$(call install,build/legacy) --no-deps $(WHEEL)
	cd build && EDGE_PAD_EXPORTED=exported.tflite legacy/bin/python $(PYTEST) ../firmware_tests -m "not native"

# The kernels, and a bundle's answers from x86, with real aarch64 wheels on an emulated Cortex-A72. That runs a model
# several hundred times slower. Needs Debian 12 on x86-64.
ARITHMETIC := engine/test_kernels.py data/test_resize.py stream/test_gate_kernels.py \
	format/test_versions.py::test_a_taught_bundle_of_version_2_keeps_its_answers_and_its_exits
test-arm: build/wheel
	.ci/arm-setup $(ARM) $(BIN)/python $(WHEEL)
	cd build && $(ARM)/python $(PYTEST) $(addprefix ../firmware_tests/,$(ARITHMETIC)) -m "not native"

test-installs: .venv/all
	.ci/resolve $(BIN)/uv

# For CI: the last three lanes, each only if what it checks has changed. Every file counts but those named here, so
# a new one does too.
NOT_FOR_LEGACY := docs models converter/tests *.md
NOT_FOR_ARM := $(NOT_FOR_LEGACY) benchmarks examples converter/edge_pad_converter/_* \
	$(addprefix edge_pad/_,cli config measure rules service sinks web) $(addprefix firmware_tests/,cli watch web)
all_but = . $(foreach path,$(1),':!$(path)')
changed-legacy:
	@.ci/if-changed test-legacy $(call all_but,$(NOT_FOR_LEGACY)) -- $(MAKE) test-legacy
changed-arm:
	@.ci/if-changed test-arm $(call all_but,$(NOT_FOR_ARM)) -- $(MAKE) test-arm
changed-installs:
	@.ci/if-changed test-installs pyproject.toml Makefile .ci -- $(MAKE) test-installs

clean:
	rm -rf .venv build

.venv/device: pyproject.toml
	$(PYTHON) -m venv .venv
	$(call install,.venv) -e ".[serve]"
	touch $@

.venv/all: .venv/device
	$(call install,.venv) --no-compile -e ".[convert,serve,onnx,ncnn,dev]"
	touch $@

build/wheel: .venv/device $(SOURCES)
	rm -rf $@
	$(BIN)/python -m pip wheel --quiet --disable-pip-version-check --no-deps --wheel-dir $@ .

build/exported.tflite: build/wheel
	EDGE_PAD_NUMBA=0 $(BIN)/edge-pad learn firmware_tests/fixtures/v1.pad --reset -o build/untaught.pad
	EDGE_PAD_NUMBA=0 $(BIN)/edge-pad export build/untaught.pad -o $@ > /dev/null
