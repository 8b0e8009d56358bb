"""The page on language models, against a stand-in for the model and its judge."""

from tests.docs.test_examples import run_page
from tests.support.chat_provider import chat_provider, completion
from tests.support.command import ROOT


def test_the_examples_do_what_the_page_says(tmp_path):
    def answer(request):
        return completion("VERDICT: PASS" if "Rubric:" in request.body["messages"][0]["content"] else "Paris")

    with chat_provider(answer) as (url, _):
        run_page(ROOT / "docs/language-models.md", tmp_path, SERVER=url, MODEL="m")
