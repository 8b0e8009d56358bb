name: flaky
version: "1"
command: [python3, run.py]
