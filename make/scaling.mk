.PHONY: bench-scaling

# ROWS='1000000 10000000' needs about 30 GB of temporary space and 16 GB of memory.
bench-scaling: $(SETUP)
	$(BIN)/python -m benchmarks.scaling $(ROWS)
