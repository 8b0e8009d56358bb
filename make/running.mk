.PHONY: bench-running bench-paid-runs stopping-study

# Needs Docker, and docker-registry for the peer, which freezes only images that were pushed.
bench-running: $(SETUP)
	$(BIN)/python -m benchmarks.running $(CASES)

bench-paid-runs: $(SETUP)
	$(BIN)/python -m benchmarks.paid_runs $(CASES)

stopping-study: $(SETUP)
	$(BIN)/python -m studies.stopping_early
