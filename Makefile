PYTHON ?= python3
# tflite-runtime has no wheels beyond Python 3.11.
LEGACY_PYTHON ?= python3.11

BIN := .venv/bin
INSTALL := -m pip install --quiet --disable-pip-version-check
SOURCES := $(shell find edge_pad converter/edge_pad_converter -type f -not -path '*/__pycache__/*')
# The tests run from build/, so that they import the installed wheel and not this checkout.
FIRMWARE_TESTS := -m pytest -q -p no:cacheprovider ../firmware_tests

.PHONY: demo test lint test-device test-legacy test-arm test-board test-boards-resolve clean

demo: .venv/device
	$(BIN)/edge-pad demo

test: .venv/all
	$(BIN)/pytest -q

lint: .venv/all
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy

# LiteRT and Numba, with no TensorFlow. On a Pi or a Jetson, this is the one command to run.
test-device test-board: build/wheel
	$(PYTHON) -m venv --clear build/device
	build/device/bin/python $(INSTALL) "$$(ls build/wheel/*.whl)[video,mqtt,onnx]" pytest
	cd build && device/bin/python $(FIRMWARE_TESTS)

# tflite-runtime 2.14 and NumPy 1, with no Numba.
test-legacy: build/wheel build/exported.tflite
	$(LEGACY_PYTHON) -m venv --clear build/legacy
	build/legacy/bin/python $(INSTALL) -r requirements-legacy.txt "tflite-runtime==2.14.0" pytest
	build/legacy/bin/python $(INSTALL) --no-deps build/wheel/*.whl
	cd build && EDGE_PAD_EXPORTED=exported.tflite legacy/bin/python $(FIRMWARE_TESTS)

# Real aarch64 wheels on an emulated Cortex-A72. Needs Debian 12 on x86-64.
test-arm: build/wheel
	.ci/arm-setup build/arm $(BIN)/python build/wheel/*.whl
	cd build && arm/python $(FIRMWARE_TESTS) -m "not native"

# The install commands of the Raspberry Pi's page and the Jetson's, as pip would resolve them there.
RESOLVE = $(BIN)/python $(INSTALL) --dry-run --target build/nowhere --only-binary :all: --platform manylinux2014_aarch64 \
	$$(seq -f "--platform manylinux_2_%g_aarch64" 17 35)
test-boards-resolve: build/wheel
	$(RESOLVE) --python-version 3.11 "$$(ls build/wheel/*.whl)[video,mqtt]" "numpy<2"
	$(RESOLVE) --python-version 3.10 build/wheel/*.whl av onnx "numpy<2"

clean:
	rm -rf .venv build

.venv/device: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python $(INSTALL) -e .
	touch $@

.venv/all: .venv/device
	$(BIN)/python $(INSTALL) --no-compile -e ".[convert,video,mqtt,onnx,dev]"
	touch $@

build/wheel: .venv/device $(SOURCES)
	rm -rf $@
	$(BIN)/python -m pip wheel --quiet --disable-pip-version-check --no-deps --wheel-dir $@ .

build/exported.tflite: build/wheel
	$(BIN)/edge-pad learn firmware_tests/fixtures/v1.pad --reset -o build/untaught.pad
	$(BIN)/edge-pad export build/untaught.pad -o $@
