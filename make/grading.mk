.PHONY: bench-grading

bench-grading: $(SETUP)
	$(BIN)/python -m benchmarks.grading
