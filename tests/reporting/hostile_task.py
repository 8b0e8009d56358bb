"""Two Inspect tasks in which every text would be active in a page. Inspect runs this file; no model is asked."""

from pathlib import Path

from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.model import ModelOutput
from inspect_ai.scorer import Score, accuracy, scorer
from inspect_ai.solver import solver

TEXTS = Path("texts.txt").read_text("utf-8").split("\n")


@solver
def echo(name):
    async def solve(state, generate):
        if state.sample_id == "down":
            raise RuntimeError(TEXTS[1])
        state.output = ModelOutput.from_content("mockllm/model", f"{name} says {state.input_text}")
        return state

    return solve


@scorer(metrics=[accuracy()])
def match(wrong):
    async def score(state, target):
        return Score(value="I" if target.text == TEXTS[wrong] else "C", explanation=f"because {target.text}")

    return score


def quiz(name, wrong):
    samples = [
        Sample(id=f"{at} {text[:60]}", input=text, target=text, metadata={"kind": text[:60]})
        for at, text in enumerate(TEXTS)
    ]
    samples.append(Sample(id="down", input="?", metadata={"kind": "plain"}))
    return Task(dataset=samples, solver=echo(name), scorer=match(wrong), fail_on_error=False)


@task
def old():
    return quiz("old", 1)


@task
def new():
    return quiz("new", 0)
