PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
# The last release of each older series that we support.
OLD_REFRAMES = 4.7.4 4.9.3
# Their bootstrap.sh installs these, and we have to work with them.
PINNED = jsonschema==3.2.0 tabulate==0.9.0 ClusterShell==1.9.3
# There are more workers than cores, because a test that runs jobs spends its time waiting.
WORKERS ?= 6
PYTEST = pytest -q -n $(WORKERS) --dist worksteal
QUICK = -m 'not (cluster or cgroups or browser or install)'
# With `installed`, `24.11` or `26.05` here, the tests on a real cluster run on only that Slurm.
SLURM ?=
BENCHMARKS ?= cost caches real_run tools growth centre admission shared record controller second_night many_nights binding
EXAMPLE = -C config/site.py -c checks/

.PHONY: demo test test-clusters test-cgroups test-extras test-old-reframes test-layerings test-foresight
.PHONY: test-changing coverage lint bench docs reference screenshot dist

# Otherwise the commands would use the ReFrame that comes first on the PATH.
demo bench screenshot: export REFRAME_ENVRES_REFRAME = $(abspath $(BIN))/reframe

demo: $(VENV)/installed
	$(BIN)/reframe $(EXAMPLE) --system local --prefix build/demo -r
	$(BIN)/reframe-envres explain $(EXAMPLE) --system slurm_cluster -n GpuCheck -p fast_io
	$(BIN)/reframe-envres explain $(EXAMPLE) --system pbs_cluster -n GpuCheck -p fast_io

test: $(VENV)/installed-dev
	$(BIN)/$(PYTEST) $(QUICK)

test-clusters: $(VENV)/installed-dev
	$(BIN)/$(PYTEST) -m cluster -k '$(SLURM)'

test-cgroups: $(VENV)/installed-dev
	$(BIN)/pytest -q -m cgroups -k '$(SLURM)'

test-extras: $(VENV)/installed-dev $(VENV)/installed-docs
	$(BIN)/pytest -q -n 2 -m 'browser or install'

test-layerings: $(VENV)/installed-dev
	LAYERINGS=$${LAYERINGS:-2000} $(BIN)/pytest -n 3 -rP tests/*/test_differential.py

test-foresight: $(VENV)/installed-dev
	$(BIN)/pytest -n 3 -rP tests/*/test_foresight.py

test-changing: $(VENV)/installed-dev
	CHANGING_JOBS=$${CHANGING_JOBS:-200} $(BIN)/pytest -n 3 -rP tests/*/test_changing.py

coverage: $(VENV)/installed-dev
	$(BIN)/coverage run --source=reframe_envres -m pytest -q $(QUICK) tests/nights tests/unit
	$(BIN)/coverage report --include='*/monitor/*'
	$(BIN)/coverage report --include='*/quota/*'

lint: $(VENV)/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/installed-dev
	set -e; for name in $(BENCHMARKS); do $(BIN)/python benchmarks/$$name.py; done

# The site has the pages at the top of the repository too, so we gather them all in one folder.
docs: $(VENV)/installed-docs
	rm -rf build/pages && mkdir -p build/pages
	tar cf - *.md $$(find docs -name '*.md' -o -name '*.png' -o -name '*.css') | tar xf - -C build/pages
	$(BIN)/zensical build --strict --clean
	@echo 'To read it, run: $(PYTHON) -m http.server --bind 127.0.0.1 -d build/site'

reference: $(VENV)/installed
	$(BIN)/python docs/reference/generate.py

dist: $(VENV)/installed-dist
	rm -rf dist
	$(BIN)/python -m build
	$(BIN)/twine check --strict dist/*

screenshot: $(VENV)/installed
	PATH="$(abspath $(BIN)):$$PATH" docs/screenshot/make

test-old-reframes:
	set -e; for version in $(OLD_REFRAMES); do \
	    $(PYTHON) -m venv .venv-$$version; \
	    .venv-$$version/bin/pip install -q -e '.[dev]' reframe-hpc==$$version $(PINNED); \
	    .venv-$$version/bin/$(PYTEST) $(QUICK); \
	done

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q -e .
	touch $@

$(VENV)/installed-dev $(VENV)/installed-docs $(VENV)/installed-dist: $(VENV)/installed-%: $(VENV)/installed
	$(BIN)/pip install -q -e '.[$*]'
	touch $@
