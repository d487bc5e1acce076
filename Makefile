PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
# pynq needs an older numpy than the host does, so its tests have an environment of their own.
BOARD_VENV ?= $(VENV)-board
# Folders with the public photo sets, event recordings and PYNQ designs that docs/results.md names. Without them,
# their tests are reported as skipped.
PHOTOS ?=
DESIGNS ?=
EVENTS ?=
export ECOJET_PHOTOS = $(abspath $(PHOTOS))
export ECOJET_EVENTS = $(abspath $(EVENTS))
export ECOJET_DESIGNS = $(abspath $(DESIGNS))

# What the tests run or link against, as Debian and Ubuntu name it.
PACKAGES = chromium chromium-driver g++ verilator iverilog tcl gcc-avr avr-libc avrdude libsimavr-dev libelf-dev \
  libaravis-0.8-0 mbpoll mosquitto mosquitto-clients
CPU_TORCH = torch==2.13.0+cpu
SUDO = $(if $(filter 0,$(shell id -u)),,sudo)

.PHONY: demo test test-board lint packages

demo: $(VENV)/.host
	$(BIN)/ecojet demo

# A worker for each core, so each keeps to one thread. Then the tests that need the machine to themselves.
test:
	$(MAKE) --jobs 2 --output-sync lint test-board
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --dist loadfile -m "not realtime"
	$(BIN)/pytest -m realtime

test-board: packages $(BOARD_VENV)/.board
	PYTHONPATH="$(CURDIR)/edge:$(CURDIR)/overlays" ECOJET_CACHE="$(abspath $(BOARD_VENV))/cache" \
	  $(BOARD_VENV)/bin/pytest tests/board --confcutdir tests/board

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

packages:
	! command -v dpkg || dpkg --status $(PACKAGES) >/dev/null 2>&1 || \
	  { $(SUDO) apt-get update -q && $(SUDO) apt-get install -qy $(PACKAGES); }

$(BIN)/pip $(BOARD_VENV)/bin/pip: %/bin/pip:
	$(PYTHON) -m venv $*

$(VENV)/.host: setup.cfg | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[host]"
	touch $@

# PyPI's torch for Linux brings gigabytes of CUDA, which no test needs. Only PyTorch's own index has the CPU build.
$(VENV)/.dev: setup.cfg | $(BIN)/pip
	$(BIN)/pip install --quiet "$(CPU_TORCH)" 2>/dev/null || \
	  $(BIN)/pip install --quiet "$(CPU_TORCH)" --index-url https://download.pytorch.org/whl/cpu
	$(BIN)/pip install --quiet --editable ".[events,dev]"
	touch $@ $(VENV)/.host

$(BOARD_VENV)/.board: tests/board/requirements.txt | $(BOARD_VENV)/bin/pip
	$(BOARD_VENV)/bin/pip install --quiet --requirement $<
	touch $@
