.PHONY: bench-planning

bench-planning: $(SETUP)
	$(BIN)/python -m benchmarks.planning $(CASES)
