.PHONY: bench-compare bench-ranking

bench-compare: $(SETUP)
	$(BIN)/python -m benchmarks.comparing

bench-ranking: $(SETUP)
	$(BIN)/python -m benchmarks.ranking
