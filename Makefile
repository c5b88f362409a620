BIN := .venv/bin
READY := .venv/.installed
UNFINISHED := .venv/.unfinished

.PHONY: install demo test lint bench validate notebooks reports check-install

install: $(READY)

# An environment that was left unfinished, or whose Python will not do, is made afresh.
$(READY): pyproject.toml constraints.txt
	@if test -e $(UNFINISHED) || ! sh scripts/find-python $(BIN)/python >/dev/null; then \
		python=$$(sh scripts/find-python) && rm -rf .venv && mkdir .venv && touch $(UNFINISHED) && \
		"$$python" -m venv .venv; \
	fi
	@test -x $(BIN)/pip || $(BIN)/python -m ensurepip --default-pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	@rm -f $(UNFINISHED) && touch $@

demo: $(READY)
	$(BIN)/bayespsych irt bayespsych/data/examples/lsat7.csv --id person --model 2pl --seed 1 --out output/demo

test: $(READY)
	$(BIN)/pytest --numprocesses 2 --dist loadfile

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(READY)
	$(BIN)/python -m benchmarks $(ARGS)

validate: $(READY)
	$(BIN)/python -m validation $(ARGS)

notebooks: $(READY)
	mkdir -p output/notebooks && cp notebooks/*.ipynb output/notebooks/
	PATH="$(CURDIR)/$(BIN):$$PATH" jupyter execute --timeout 900 --inplace output/notebooks/*.ipynb

reports: $(READY)
	$(BIN)/python reports/remake.py

check-install: $(READY)
	scripts/check-install $(PYTHON)
