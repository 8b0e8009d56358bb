"""Run by the real DeepEval, with the judge at the address in argv[1]."""

import sys

from deepeval import evaluate
from deepeval.evaluate.configs import AsyncConfig, DisplayConfig, ErrorConfig
from deepeval.metrics import ExactMatchMetric, GEval
from deepeval.models import LocalModel
from deepeval.test_case import LLMTestCase, SingleTurnParams

judge = LocalModel(model="judge", base_url=sys.argv[1], api_key="none")
tone = GEval(
    name="Tone",
    evaluation_steps=["Is it polite?"],
    evaluation_params=[SingleTurnParams.ACTUAL_OUTPUT],
    model=judge,
)
answers = ["Yes, gladly.", "Yes, gladly.", "Go away.", "Mumble.", "Yes, gladly.", "Yes, gladly."]
cases = [
    LLMTestCase(
        input=f"Request {number % 5}",
        actual_output=answer,
        expected_output="No." if number == 4 else answer,
        completion_time=0.5,
    )
    for number, answer in enumerate(answers)
]
evaluate(
    cases,
    [tone, ExactMatchMetric()],
    async_config=AsyncConfig(run_async=False),
    display_config=DisplayConfig(show_indicator=False, print_results=False, results_folder="results"),
    error_config=ErrorConfig(ignore_errors=True),
)
