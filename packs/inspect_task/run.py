"""Runs an Inspect task against the bound system, and leaves its log."""

import argparse
import json
import os
from pathlib import Path
from urllib.parse import urlsplit

import inspect_ai
from inspect_ai.model import GenerateConfig, get_model

HERE = Path(__file__).resolve().parent
INPUTS = Path(os.environ.get("TOUCHSTONE_INPUT_DIR", "/input"))
USUAL_KEY = "OPENAI_API_KEY"
# Left to itself, Inspect retries a failing request for ever.
PATIENCE = {"max_retries": 5, "attempt_timeout": 600}


def task_file():
    if (INPUTS / "task.py").is_file():
        return INPUTS / "task.py"
    if INPUTS.is_dir() and any(INPUTS.iterdir()):
        raise SystemExit("There are inputs, and none is named task.py. Write `inputs: {task.py: YOUR_FILE}`.")
    return HERE / "arithmetic.py"


def connect(role, system):
    """The model, and the generation options that the plan gives it."""
    options = dict(system.get("params", {}))
    base_url, name = options.pop("base_url", None), options.pop("model", None)
    if not base_url or not name:
        raise SystemExit(
            f"The params of the {role} need base_url, such as https://api.openai.com/v1, and model."
        )
    # Inspect insists on a key, and a local server may have none.
    key = os.environ.get(options.pop("api_key_env", USUAL_KEY), "").strip() or "none"
    if unknown := sorted(options.keys() - GenerateConfig.model_fields.keys()):
        raise SystemExit(f"{unknown[0]!r}, in the params of the {role}, is no generation option of Inspect.")
    config = GenerateConfig(**PATIENCE | options)
    return get_model(f"openai-api/{role}/{name}", base_url=base_url, api_key=key, config=config), options


def refuse_a_shared_key(systems):
    """The pack holds both systems' secrets, and must not send one server the other's."""
    params = [system.get("params", {}) for system in systems.values()]
    readers = [each for each in params if each.get("api_key_env", USUAL_KEY) == USUAL_KEY]
    servers = {urlsplit(str(each.get("base_url"))).netloc for each in readers}
    if len(servers) > 1 and os.environ.get(USUAL_KEY) and not all("api_key_env" in each for each in readers):
        raise SystemExit(
            f"The system and the grader are on different servers, and both would be sent {USUAL_KEY}. "
            'Set api_key_env in the params of each: the variable with its own key, or "" for none.'
        )


def run_inspect(systems, params, log_directory):
    refuse_a_shared_key(systems)
    model, options = connect("system_under_test", systems["system_under_test"])
    roles = {"grader": connect("grader", systems["grader"])[0]} if "grader" in systems else None
    path = task_file()
    os.chdir(path.parent)
    logs = inspect_ai.eval(
        f"{path.name}@{params['task']}" if "task" in params else path.name,
        task_args=params.get("task_args", {}),
        limit=params.get("limit"),
        model=model,
        model_roles=roles,
        fail_on_error=False,
        display="none",
        ctl_server=False,
        log_dir=log_directory,
        # Unlike the compressed format, this one can be searched for a leaked key.
        log_format="json",
        # Given again here, since only then do they override the task's own.
        **options,
    )
    if len(logs) != 1:
        raise SystemExit(f"{path.name} gave {len(logs)} tasks. Name one with the parameter `task`.")
    refuse_unfit(logs[0], model)
    return logs[0]


def refuse_unfit(log, model):
    if log.eval.model != str(model):
        raise SystemExit(f"The task questioned its own model, {log.eval.model}. Remove `model=` from it.")
    if log.status != "success":
        raise SystemExit(f"Inspect did not finish: {log.error.message if log.error else log.status}")
    if not any(sample.scores and not sample.error for sample in log.samples or ()):
        errors = (sample.error.message for sample in log.samples or () if sample.error)
        raise SystemExit(f"No sample was scored: {next(errors, 'the task has no scorer.')[:2000]}")


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--systems-params", type=json.loads, required=True)
    parser.add_argument("--test-params", type=json.loads, required=True)
    parser.add_argument("--output-dir", type=Path, default=Path("/output"))
    arguments = parser.parse_args()
    out = arguments.output_dir.resolve()

    log = run_inspect(arguments.systems_params, arguments.test_params, str(out))
    Path(log.location).rename(out / "inspect-log.json")


if __name__ == "__main__":
    main()
