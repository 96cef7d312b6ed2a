PYTHON ?= python3
EXTRAS ?= standalone,benchmark,genicam,dev
BIN := .venv/bin
INSTALLED := .venv/installed-$(EXTRAS)

.PHONY: venv demo test lint

venv: $(INSTALLED) .venv/kernels-current

$(INSTALLED): setup.py constraints.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[$(EXTRAS)]'
	touch '$@'

# Numba's cache misses a change to a kernel that another file's kernel calls.
.venv/kernels-current: $(shell grep -rlE --include='*.py' 'numba|lbc_pose.compiled' lbc_pose) | $(INSTALLED)
	find lbc_pose -name '*.nb[ic]' -delete
	touch $@

demo: venv
	$(BIN)/lbc-pose demo --out out/demo

test: venv
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -ra

lint: venv
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy lbc_pose
