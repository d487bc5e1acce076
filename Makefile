PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
# A folder with the public photo sets that docs/results.md names. Without it, their tests are reported as skipped.
PHOTOS ?=

.PHONY: demo test lint browser

demo: $(VENV)/.host
	$(BIN)/ecojet demo

test: lint browser
	ECOJET_PHOTOS="$(abspath $(PHOTOS))" $(BIN)/pytest

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# The report is tested in a real browser.
browser:
	command -v chromium || command -v chromium-browser || command -v google-chrome || \
	{ sudo=$$([ "$$(id -u)" = 0 ] || echo sudo); $$sudo apt-get update -q && $$sudo apt-get install -qy chromium; }

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.host: setup.cfg | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[host]"
	touch $@

$(VENV)/.dev: setup.cfg | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[host,dev]"
	touch $@ $(VENV)/.host
