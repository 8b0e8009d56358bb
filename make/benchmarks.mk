.PHONY: bench bench-chat bench-start bench-paid-runs

# The ratios to a bare parse, in about three minutes. ROWS=200000 is quicker.
bench: $(SETUP) system-packages
	$(BIN)/python -m benchmarks.targets $(ROWS)

# Any other file of benchmarks/, as in `make bench-scaling ROWS='1000 1000000'` or `make bench-estimating CASES=full-1k`.
bench-%: $(SETUP) system-packages
	$(BIN)/python -m benchmarks.$* $(CASES) $(ROWS)

bench-chat: bench-chatting
bench-start: bench-starting
bench-paid-runs: bench-paid_runs
