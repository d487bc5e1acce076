PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
# As old as the PYNQ 3 image: Python 3.10, numpy 1.21.5 and the real pynq.
BOARD_VENV ?= $(VENV)-board
ARM = $(VENV)-armhf/python $(VENV)-arm64/python
# Folders with the public photo sets, event recordings and PYNQ designs that docs/results.md names. Without them,
# their tests are reported as skipped.
PHOTOS ?=
DESIGNS ?=
EVENTS ?=
export ECOJET_PHOTOS = $(abspath $(PHOTOS))
export ECOJET_EVENTS = $(abspath $(EVENTS))
export ECOJET_ARM = $(abspath $(VENV))
export ECOJET_DESIGNS = $(abspath $(DESIGNS))

# What the tests run or link against, as Debian and Ubuntu name it.
PACKAGES = chromium chromium-driver g++ verilator iverilog tcl gcc-avr avr-libc avrdude libsimavr-dev libelf-dev \
  libaravis-0.8-0 mbpoll mosquitto mosquitto-clients openssh-server systemd procps qemu-user
CPU_TORCH = torch==2.13.0+cpu
SUDO = $(if $(filter 0,$(shell id -u)),,sudo)

.PHONY: demo test test-board lint packages

demo: $(VENV)/.host
	$(BIN)/ecojet demo

# A worker for each core, so each keeps to one thread. Then the tests that need the machine to themselves.
test:
	$(MAKE) --jobs 2 --output-sync lint test-board $(ARM)
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --dist loadfile --no-loadscope-reorder -m "not realtime"
	$(BIN)/pytest -m realtime

EDGE_TESTS = cameras event_grid folders model_file photos plc records station station_file
test-board: export PYTHONPATH = $(CURDIR)/edge:$(CURDIR)/overlays:$(CURDIR)/host
test-board: packages $(BOARD_VENV)/.board
	ECOJET_CACHE="$(abspath $(BOARD_VENV))/cache" $(BOARD_VENV)/bin/pytest tests/board --confcutdir tests/board
	$(BOARD_VENV)/bin/pytest $(EDGE_TESTS:%=tests/test_%.py) -m "not realtime and not host"

$(VENV)-arm%/python: tests/arm_root.sh | packages
	$< arm$* $(@D)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

packages:
	! command -v dpkg || dpkg --status $(PACKAGES) >/dev/null 2>&1 || \
	  { $(SUDO) apt-get update -q && $(SUDO) apt-get install -qy $(PACKAGES); }

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

# Where there is no Python 3.10, uv fetches one.
$(BOARD_VENV)/bin/pip:
	PYENV_VERSION=3.10 python3.10 -m venv $(BOARD_VENV) || { $(PYTHON) -m venv $(VENV)-uv && \
	  $(VENV)-uv/bin/pip install --quiet uv && $(VENV)-uv/bin/uv venv --clear --seed --python 3.10 $(BOARD_VENV); }

$(VENV)/.host: setup.cfg | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[host]"
	touch $@

# PyPI's torch for Linux brings gigabytes of CUDA, which no test needs. Only PyTorch's own index has the CPU build.
$(VENV)/.dev: setup.cfg | $(BIN)/pip
	$(BIN)/pip install --quiet "$(CPU_TORCH)" 2>/dev/null || \
	  $(BIN)/pip install --quiet "$(CPU_TORCH)" --index-url https://download.pytorch.org/whl/cpu
	$(BIN)/pip install --quiet --editable ".[events,cluster,dev]"
	touch $@ $(VENV)/.host

$(BOARD_VENV)/.board: tests/board/requirements.txt | $(BOARD_VENV)/bin/pip
	$(BOARD_VENV)/bin/pip install --quiet --requirement $<
	touch $@
