PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
# The last release of each older series that we support.
OLD_REFRAMES = 4.7.4 4.9.3
DEMO = $(BIN)/reframe -C config/site.py -c checks/ --prefix build/demo

.PHONY: demo test lint test-old-reframes

demo: $(VENV)/installed
	$(DEMO) --system local -r
	@for system in slurm_cluster pbs_cluster; do \
	    $(DEMO) --system $$system -n GpuCheck -p fast_io --dry-run >build/demo/dry-run.log \
	        || { cat build/demo/dry-run.log; exit 1; }; \
	    printf '\nGpuCheck on %s with the environment fast_io:\n' $$system; \
	    grep -E '^#(SBATCH|PBS)' build/demo/stage/$$system/gpu/fast_io/GpuCheck/rfm_job.sh; \
	done

test: $(VENV)/installed-dev
	$(BIN)/pytest -n auto

lint: $(VENV)/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

test-old-reframes:
	set -e; for version in $(OLD_REFRAMES); do \
	    $(PYTHON) -m venv .venv-$$version; \
	    .venv-$$version/bin/pip install -q -e '.[dev]' reframe-hpc==$$version; \
	    .venv-$$version/bin/pytest -q -n auto -m 'not slurm and not install'; \
	done

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q -e .
	touch $@

$(VENV)/installed-dev: $(VENV)/installed
	$(BIN)/pip install -q -e '.[dev]'
	touch $@
