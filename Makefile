PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
# The last release of each older series that we support.
OLD_REFRAMES = 4.7.4 4.9.3
# One more than there are cores: a test that runs ReFrame spends some of its time waiting.
WORKERS ?= $(shell expr $$(getconf _NPROCESSORS_ONLN) + 1)
PARALLEL = -n $(WORKERS) --dist worksteal
EXAMPLE = -C config/site.py -c checks/

.PHONY: demo test test-layerings test-foresight test-changing test-quick lint bench screenshot test-old-reframes

demo: $(VENV)/installed
	$(BIN)/reframe $(EXAMPLE) --system local --prefix build/demo -r
	$(BIN)/reframe-envres explain $(EXAMPLE) --system slurm_cluster -n GpuCheck -p fast_io
	$(BIN)/reframe-envres explain $(EXAMPLE) --system pbs_cluster -n GpuCheck -p fast_io

# The tests on a real scheduler mostly wait, so they get more workers than there are cores.
test: $(VENV)/installed-dev
	$(BIN)/pytest $(PARALLEL) tests/unit tests/reframe tests/docs
	$(BIN)/python tests/support/builds.py
	$(BIN)/pytest -n 4 tests/slurm tests/pbs

test-layerings: $(VENV)/installed-dev
	LAYERINGS=$${LAYERINGS:-2000} $(BIN)/pytest -n 3 -rP tests/*/test_differential.py

test-foresight: $(VENV)/installed-dev
	$(BIN)/pytest -n 3 -rP tests/*/test_foresight.py

test-changing: $(VENV)/installed-dev
	CHANGING_JOBS=$${CHANGING_JOBS:-200} $(BIN)/pytest -n 3 -rP tests/*/test_changing.py

test-quick: $(VENV)/installed-dev
	$(BIN)/pytest -q -n auto tests/unit

lint: $(VENV)/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/installed-dev
	set -e; for name in cost tools centre admission shared record controller second_night; do $(BIN)/python benchmarks/$$name.py; done

screenshot: $(VENV)/installed
	PATH="$(abspath $(BIN)):$$PATH" docs/screenshot/make

test-old-reframes:
	set -e; for version in $(OLD_REFRAMES); do \
	    $(PYTHON) -m venv .venv-$$version; \
	    .venv-$$version/bin/pip install -q -e '.[dev]' reframe-hpc==$$version; \
	    .venv-$$version/bin/pytest -q $(PARALLEL) -m 'not install and not browser' \
	        tests/unit tests/reframe tests/docs; \
	done

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q -e .
	touch $@

$(VENV)/installed-dev: $(VENV)/installed
	$(BIN)/pip install -q -e '.[dev]'
	touch $@
