VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: install kenlm demo test fuzz lint bench install-check gpu-check check-venv

install: $(VENV)/installed

# Runs every time, and rewrites the file only if the environment is missing or has another Python version.
$(VENV)/pyvenv.cfg: check-venv
	@scripts/create-venv $(VENV)

# uv unpacks torch several times faster than pip, but does not read pip's settings for mirrors and proxies.
$(VENV)/installed: pyproject.toml $(VENV)/pyvenv.cfg
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv pip install --quiet --system-certs --python $(BIN)/python --editable ".[test,lint]" \
		|| $(BIN)/python -m pip install --quiet --editable ".[test,lint]"
	touch $@

kenlm: install
	$(BIN)/python -m asr_cli.lm.install_kenlm

demo: install
	$(BIN)/asr train demo/train.jsonl --text lm/demo.txt --out models/demo --max-minutes 2 --overwrite
	$(BIN)/asr transcribe --model models/demo --corpus demo/test.jsonl --output models/demo.tsv
	head -n 5 models/demo.tsv
	$(BIN)/asr score demo/test.jsonl models/demo.tsv

test: install
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

fuzz: install
	OMP_NUM_THREADS=1 NUMBA_BOUNDSCHECK=1 NUMBA_CACHE_DIR=$(CURDIR)/build/checked-kernels $(BIN)/pytest tests/faults --numprocesses 2 --rounds 10

bench: install
	test -f models/demo/model.json || $(MAKE) demo
	$(BIN)/python -m benchmarks.commands

install-check:
	.ci/install-check wheel
	.ci/install-check git

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

gpu-check: install
	$(BIN)/python -m benchmarks.gpu_check
