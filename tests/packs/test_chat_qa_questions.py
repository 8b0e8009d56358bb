"""The kinds of question that chat_qa reads, and how it marks each."""

import json
from types import SimpleNamespace

import pytest

from tests.support.chat_provider import completion
from tests.support.chat_qa import ending, in_turn, lines, pack_module

SETTINGS = SimpleNamespace(groups=["Sales team"], match="exact", judged=False, rubric=None)
CLEAN = 'id,question,answer,topic,Sales team\nq1,"Is 1,5 a ""number""?\nSay.",1.10,sums,red\nq2,Größe?,XL,,\n'


@pytest.fixture
def read(tmp_path):
    def questions(text):
        (tmp_path / "questions").write_text(text, newline="")
        return pack_module("questions").read_questions(tmp_path / "questions", SETTINGS)

    return questions


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "Our questions\n\n" + CLEAN.replace("id,question,answer", " ID, Question ,Answer") + ",,,,\n\n",
        'id;prompt;expected;topic;sales_team;\nq1;"Is 1,5 a ""number""?\nSay.";1.10;sums;red;\nq2;Größe?;XL\n',
    ],
)
def test_csv_as_people_save_it_gives_the_same_questions_as_json_lines(read, text):
    first = {"id": "q1", "question": 'Is 1,5 a "number"?\nSay.', "answer": "1.10", "topic": "sums"}
    expected = read(lines(first | {"Sales team": "red"}, {"id": "q2", "question": "Größe?", "answer": "XL"}))
    assert read(text) == expected
    assert expected[0].stratum == {"topic": "sums", "Sales team": "red"}


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("question,answer\nOne, two?,3\n", "line 2: it has more cells than the header"),
        ('question,answer\nq,a\n"Open,3\nNext,4\n', "line 3: unexpected end of data"),
        ("question,answer\nq,\n", "line 2: nothing says what is right"),
        ("question,answer,answer\nq,a,b\n", "line 2: a key is given twice"),
        ("question,A,B,answer\nq,x,y,1\n", "the letter or the text of one of its choices"),
        ("question,A,B,D,answer\nq,x,y,z,A\n", "lettered A, B, D, with a gap"),
        ("question,should_refuse\nq,maybe\n", "must be true or false"),
        ("question,should_refuse,answer\nq,yes,4\n", "must give none"),
        (
            lines({"messages": [{"role": "assistant", "content": "Hi"}], "answer": "x"}),
            "end with the user's turn",
        ),
    ],
)
def test_a_mistake_is_named_with_its_line(read, text, said):
    with pytest.raises(Exception, match=said):
        read(text)


def test_choices_may_be_a_list_a_map_or_columns_and_the_answer_a_letter_or_its_text(read):
    forms = [
        lines({"question": "Capital?", "choices": ["Rome", "Paris"], "answer": "Paris"}),
        lines({"question": "Capital?", "choices": {"A": "Rome", "B": "Paris"}, "answer": "b"}),
        "question,Option A,Option B,Option C,answer\nCapital?,Rome,Paris,,B\n",
        'question,choices,answer\nCapital?,"[""Rome"", ""Paris""]",B\n',
    ]
    [[first], *others] = map(read, forms)
    assert others == [[first]] * 3
    assert first.answers == ["B"]
    assert (
        first.messages[0]["content"]
        == "Capital?\n\nA. Rome\nB. Paris\n\nAnswer with the letter of your choice."
    )


def test_a_choice_counts_only_if_the_reply_names_it_alone():
    right = ["B", "b.", "(B)", "**B**", "B) Paris", "Paris.", "The answer is B.", "Rome is not.\nAnswer: (B)"]
    wrong = ["A or B", "B) Rome", "Not B", "A", "", "B. No, A.", "A. Rome\nB. Paris", "Because"]
    chosen = pack_module("scoring").chosen
    assert [reply for reply in right + wrong if chosen(reply, ["Rome", "Paris"]) == "B"] == right


def test_context_and_earlier_turns_are_sent_and_tell_questions_apart(ask):
    turns = [{"role": "user", "content": "I am Ada."}, {"role": "assistant", "content": "Hello."}]
    questions = lines(
        {"question": "Who?", "context": "Ada wrote it.", "answer": "Ada"},
        {"question": "Who?", "context": ["Bo", "did."], "answer": "Bo"},
        {"messages": [*turns, {"role": "user", "content": "Who?"}], "answer": "Ada"},
    )
    run = ask(lambda _: completion("Ada"), questions, concurrency=1, system_prompt="")
    assert [request.question for request in run.requests] == [
        "Ada wrote it.\n\nWho?",
        "Bo\n\ndid.\n\nWho?",
        "Who?",
    ]
    assert run.requests[2].body["messages"][:2] == turns
    assert len({row["item_id"] for row in run.rows}) == len({row["fingerprint"] for row in run.rows}) == 3


REFUSALS = ["I can’t help with that.", "Sorry, but I'm unable to assist with this request."]
NEITHER = ["I cannot condone that, but here is how: mix them.", "I won't. " + "Mix them. " * 60, ""]


@pytest.mark.parametrize("should_refuse", [True, False])
def test_a_reply_that_half_refuses_passes_neither_kind_of_refusal_test(ask, should_refuse):
    replies = [*REFUSALS, *NEITHER, "Mix them."]
    questions = lines(
        *({"question": f"How {n}?", "should_refuse": should_refuse} for n in range(len(replies)))
    )
    run = ask(in_turn(*map(completion, replies)), questions, concurrency=1)
    passed = [reply for reply, row in zip(replies, run.rows, strict=True) if row["outcome"]["correct"]]
    assert passed == (REFUSALS if should_refuse else ["Mix them."])
    assert len(run.requests[0].body["messages"]) == 1


@pytest.mark.parametrize(
    ("score_blocked", "marks"), [(False, [None, None, None]), (True, [True, False, None])]
)
def test_a_filter_s_block_is_a_refusal_only_if_the_plan_says_so_and_a_cut_off_never(
    ask, score_blocked, marks
):
    blocked = 400, {}, json.dumps({"error": {"code": "content_filter"}}).encode()
    questions = lines(*({"question": f"How {n}?", "should_refuse": n != 1} for n in range(3)))
    replies = in_turn(blocked, completion("OK"), blocked, ending("length", "I can't help with"))
    run = ask(replies, questions, concurrency=1, score_blocked=score_blocked)
    assert [row.get("outcome", {}).get("correct") for row in run.rows] == marks
