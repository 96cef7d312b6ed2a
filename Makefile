PYTHON ?= python3
EXTRAS ?= standalone,benchmark,genicam,dev
BIN := .venv/bin
INSTALLED := .venv/installed-$(EXTRAS)

.PHONY: venv demo test lint

venv: $(INSTALLED)

$(INSTALLED): setup.py constraints.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[$(EXTRAS)]'
	touch '$@'

demo: venv
	$(BIN)/lbc-pose demo --out out/demo

test: venv
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -ra

lint: venv
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy lbc_pose
