# Each target sets up what it needs in .venv. Only Python 3.14+ and Rust must be installed.
PYTHON ?= python3
BIN := .venv/bin
PYTEST := OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal
RUST := Cargo.toml Cargo.lock $(shell find rust -name '*.rs' -o -name Cargo.toml)

.PHONY: fit test quick lint site notebooks run-notebooks ensembles schema benchmarks install-check

fit: .venv/built
	$(BIN)/replicafit fit ensembles/f2p.yaml -o f2p.ensemble

test: .venv/built .venv/extra-test
	cargo test --release -p replicafit-core
	$(PYTEST)

quick: .venv/built .venv/extra-test
	$(PYTEST) -m "not slow"

lint: .venv/extra-test
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	cargo fmt --check
	PYO3_PYTHON=$(CURDIR)/$(BIN)/python cargo clippy --all-targets -- -D warnings

site: .venv/extra-test
	$(BIN)/mkdocs build

notebooks: .venv/built .venv/extra-notebooks
	$(BIN)/jupyter lab notebooks

run-notebooks: .venv/built .venv/extra-test
	$(BIN)/python tests/notebook_runner.py notebooks/*.ipynb

ensembles: .venv/built
	for card in ensembles/*.yaml; do \
		$(BIN)/replicafit fit $$card -o python/replicafit/$${card%.yaml}.ensemble || exit; \
	done
	$(BIN)/replicafit compress f2p --size 100 --effort 5 -o python/replicafit/ensembles/f2p-100.ensemble

schema: .venv/built
	$(BIN)/python -c 'import json, replicafit.archive.ensembles as e; \
		print(json.dumps(e.schema(), indent=1))' > python/replicafit/archive/manifest.schema.json

benchmarks: .venv/built .venv/extra-benchmarks
	$(BIN)/python benchmarks/features.py

install-check: .venv/built
	PATH="$(CURDIR)/$(BIN):$$PATH" .ci/install-check

$(BIN)/maturin:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet 'maturin>=1.17,<2'

DEVELOP = VIRTUAL_ENV="$(CURDIR)/.venv" $(BIN)/maturin develop --release

.venv/built: pyproject.toml $(RUST) | $(BIN)/maturin
	$(DEVELOP)
	touch $@

.venv/extra-%: pyproject.toml | .venv/built
	$(DEVELOP) --extras $*
	touch $@
