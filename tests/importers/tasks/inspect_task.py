"""Run by the real Inspect: twelve sums, of which every third is answered wrongly and the last one fails."""

from inspect_ai import Epochs, Task, task
from inspect_ai.dataset import Sample
from inspect_ai.model import CachePolicy, get_model
from inspect_ai.scorer import Score, accuracy, grouped, match, mean, scorer, stderr, value_to_float
from inspect_ai.solver import generate, solver
from inspect_ai.util import EarlyStop


@solver
def answer():
    async def solve(state, generate):
        if state.sample_id == "q11":
            raise RuntimeError("upstream 503")
        state.output.completion = "wrong" if state.metadata["number"] % 3 == 0 else state.target.text
        return state

    return solve


@scorer(metrics={"length": [mean()], "sure": [accuracy()]})
def style():
    async def score(state, target):
        number = state.metadata["number"]
        return Score(value={"length": float("nan") if number == 0 else number / 4, "sure": number % 2 == 0})

    return score


@task
def sums():
    samples = [
        Sample(
            id=f"q{number}",
            input=f"{number} + 1?",
            target=str(number + 1),
            metadata={"number": number, "level": "hard" if number < 6 else "easy", "page": f"p{number // 2}"},
        )
        for number in range(12)
    ]
    return Task(
        dataset=samples,
        solver=answer(),
        scorer=[match(), style()],
        epochs=2,
        fail_on_error=False,
    )


@task
def clustered():
    found = sums()
    return Task(
        dataset=found.dataset, solver=answer(), scorer=match(), metrics=[accuracy(), stderr(cluster="page")]
    )


class SkipTheLastTwo:
    async def start_task(self, task, samples, epochs):
        return "last two"

    async def schedule_sample(self, id, epoch):
        return EarlyStop(id=id, epoch=epoch) if id in ("q8", "q9") else None

    async def complete_sample(self, id, epoch, scores):
        pass

    async def complete_task(self):
        return {}


@task
def uneven():
    """Six hard sums, of which four are right; two easy ones, of which one is; and two that never run."""
    metrics = [grouped(accuracy(), "level", all="groups"), grouped(stderr(), "level")]
    return Task(
        sums().dataset[:10], solver=answer(), scorer=match(), metrics=metrics, early_stopping=SkipTheLastTwo()
    )


@scorer(metrics=[accuracy(value_to_float(correct="P", incorrect="F", partial="half"))])
def verdict():
    async def score(state, target):
        await get_model().generate("Was that right?")
        return Score(value="F" if state.sample_id == "q0" else "P")

    return score


@task
def cached():
    """The model grades itself, and its later epochs come from the cache."""
    solver = generate(cache=CachePolicy(per_epoch=False))
    return Task(sums().dataset[:4], solver=solver, scorer=verdict(), epochs=Epochs(3, "mode"))
