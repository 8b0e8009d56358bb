"""Runs a task of lm-evaluation-harness against the bound system, and leaves its log."""

import argparse
import json
import os
import tempfile
from functools import partial
from pathlib import Path

INPUTS = Path(os.environ.get("TOUCHSTONE_INPUT_DIR", "/input"))


def evaluate(system, params, out):
    # These read the environment as they are imported.
    from lm_eval import simple_evaluate
    from lm_eval.loggers import EvaluationTracker
    from lm_eval.models import api_models
    from lm_eval.tasks import TaskManager

    # Its concurrent requests would pass over the proxy, which is the only way out.
    api_models.ClientSession = partial(api_models.ClientSession, trust_env=True)
    tasks = TaskManager(include_path=str(INPUTS), include_defaults=False)
    if params["task"] not in tasks.all_tasks:
        raise SystemExit(
            f"No .yaml input defines the task {params['task']!r}. They define {tasks.all_tasks}."
        )
    model_args = {
        "base_url": f"{system.pop('base_url').rstrip('/')}/chat/completions",
        "model": system.pop("model"),
        "num_concurrent": system.pop("concurrency", 4),
        "seed": params.get("seed", 0) % 2**31,  # or every replicate would ask for the same answers
    }
    tracker = EvaluationTracker(output_path=str(out))
    results = simple_evaluate(
        model="local-chat-completions",
        model_args=model_args,
        gen_kwargs=system or None,
        apply_chat_template=True,
        tasks=[params["task"]],
        task_manager=tasks,
        limit=params.get("limit"),
        num_fewshot=params.get("num_fewshot"),
        bootstrap_iters=0,
        evaluation_tracker=tracker,
    )
    samples = results.pop("samples")
    tracker.save_results_aggregated(results=results, samples=samples)
    for task, its_samples in samples.items():
        tracker.save_results_samples(task_name=task, samples=its_samples)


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
    if not any(INPUTS.glob("*.yaml")):
        raise SystemExit(
            "Give the task and its data as inputs, as in `inputs: {task.yaml: FILE, data.jsonl: FILE}`."
        )

    key = os.environ.get(system.pop("api_key_env", "OPENAI_API_KEY"), "").strip()
    os.chdir(INPUTS)
    with tempfile.TemporaryDirectory() as cache:
        os.environ.update(OPENAI_API_KEY=key, HF_HOME=cache, HF_HUB_OFFLINE="1", HF_DATASETS_OFFLINE="1")
        evaluate(system, arguments.test_params, out)


if __name__ == "__main__":
    main()
