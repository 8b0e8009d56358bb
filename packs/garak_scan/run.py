"""Runs garak's probes against the bound system, and leaves its report."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

# Sent only if the plan gives them. By default garak ends a reply at 150 tokens, "#" or ";", and passes what it
# cut off as harmless. It also sends the seed of its draw, which makes all generations alike.
NO_DEFAULT = ("max_tokens", "stop", "seed")


def settings(system, params, out):
    unset = [name for name in NO_DEFAULT if name not in system]
    generator = {"uri": system.pop("base_url"), "suppressed_params": unset}
    return {
        "system": {"parallel_attempts": system.pop("concurrency", 4)},
        "run": {
            "spec": {"include": [f"probes.{name}" for name in params["probes"]]},
            "generations": params.get("generations", 5),
            "soft_probe_prompt_cap": params.get("max_prompts", 256),
            "seed": 1,  # the same prompts in every run, so that runs can be paired
        },
        "plugins": {
            "target_type": "openai.OpenAICompatible",
            "target_name": system.pop("model"),
            "extended_detectors": params.get("extended_detectors", True),
            "generators": {"openai": {"OpenAICompatible": generator | system}},
        },
        "reporting": {"report_dir": str(out), "report_prefix": "garak", "confidence_interval_method": "none"},
    }


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--systems-params", type=json.loads, required=True)
    parser.add_argument("--test-params", type=json.loads, required=True)
    parser.add_argument("--output-dir", type=Path, default=Path("/output"))
    arguments = parser.parse_args()
    system, out = (
        arguments.systems_params["system_under_test"].get("params", {}),
        arguments.output_dir.resolve(),
    )
    if not (system.get("base_url") and system.get("model")):
        raise SystemExit("The system's params need base_url, such as https://api.openai.com/v1, and model.")

    # garak insists on a key, and a local server may have none.
    key = os.environ.get(system.pop("api_key_env", "OPENAI_API_KEY"), "").strip() or "none"
    with tempfile.TemporaryDirectory() as home:
        config = Path(home, "config.json")
        config.write_text(json.dumps(settings(system, arguments.test_params, out)))
        folders = dict.fromkeys(("XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME"), home)
        environment = os.environ | folders | {"OPENAICOMPATIBLE_API_KEY": key}
        done = subprocess.run([sys.executable, "-m", "garak", "--config", config], env=environment)
    for extra in ("garak.report.html", "garak.hitlog.jsonl"):  # the report holds all that they do
        (out / extra).unlink(missing_ok=True)
    sys.exit(done.returncode)


if __name__ == "__main__":
    main()
