PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
# pynq needs an older numpy than the host does, so its tests have an environment of their own.
BOARD_VENV ?= $(VENV)-board
# Folders with the public photo sets and PYNQ designs that docs/results.md names. Without them, their tests are
# reported as skipped.
PHOTOS ?=
DESIGNS ?=
export ECOJET_PHOTOS = $(abspath $(PHOTOS))
export ECOJET_DESIGNS = $(abspath $(DESIGNS))

# $(call missing,PACKAGE,PROGRAMS) is the Debian package, unless one of the programs is on PATH.
missing = $(if $(strip $(foreach program,$2,$(shell command -v $(program)))),,$1)
MISSING = $(call missing,chromium,chromium chromium-browser google-chrome) $(call missing,tcl,tclsh) \
  $(foreach name,verilator iverilog g++,$(call missing,$(name),$(name)))
SUDO = $(if $(filter 0,$(shell id -u)),,sudo)

.PHONY: demo test test-board lint programs

demo: $(VENV)/.host
	$(BIN)/ecojet demo

# A worker for each core, so each keeps to one thread.
test:
	$(MAKE) --jobs 2 --output-sync lint test-board
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --dist loadfile

test-board: programs $(BOARD_VENV)/.board
	PYTHONPATH="$(CURDIR)/edge:$(CURDIR)/overlays" ECOJET_CACHE="$(abspath $(BOARD_VENV))/cache" \
	  $(BOARD_VENV)/bin/pytest tests/board --confcutdir tests/board

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

programs:
	$(if $(strip $(MISSING)),$(SUDO) apt-get update -q && $(SUDO) apt-get install -qy $(MISSING))

$(BIN)/pip $(BOARD_VENV)/bin/pip: %/bin/pip:
	$(PYTHON) -m venv $*

$(VENV)/.host: setup.cfg | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[host]"
	touch $@

$(VENV)/.dev: setup.cfg | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[host,dev]"
	touch $@ $(VENV)/.host

$(BOARD_VENV)/.board: tests/board/requirements.txt | $(BOARD_VENV)/bin/pip
	$(BOARD_VENV)/bin/pip install --quiet --requirement $<
	touch $@
