"""A trace as a conversation. Packs write what they like, so whatever has no known meaning is kept as it is."""

import json
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

_ASKED = ("messages", "prompt", "input", "question")
_SAID = ("reply", "response", "output", "completion", "answer")
_EXPECTED = ("target", "accepted", "expected", "reference", "references")
_REASONS = ("reason", "explanation", "explanations", "judge")


class Turn(NamedTuple):
    kind: Literal["asked", "said", "expected", "reason", "error", "other"]
    label: str
    text: str


def conversation(content: bytes) -> list[Turn]:
    text = content.decode("utf-8-sig", errors="replace")
    try:
        trace = json.loads(text)
        return list(_turns(trace if isinstance(trace, dict) else {"messages": trace}))
    except (ValueError, RecursionError):
        return [Turn("said", "Trace", text)]


def _turns(trace: dict[str, Any]) -> Iterator[Turn]:
    left = {
        key: value for key, value in trace.items() if value not in (None, "", [], {}) and key != "item_id"
    }
    # A request holds what was really sent, with its system prompt.
    request = left.get("request")
    sent = request.get("messages") if isinstance(request, dict) else None
    asked = next((left.pop(key) for key in _ASKED if key in left), None)
    yield from _messages(sent or asked)
    if key := next((key for key in _SAID if key in left), None):
        reply = left.pop(key) if _completion(left[key]) is None else _completion(left[key])
        replies = (
            reply if isinstance(reply, list) and all(isinstance(each, str) for each in reply) else [reply]
        )
        yield from (Turn("said", "Reply", _text(each)) for each in replies)
    for key in (key for key in _EXPECTED if key in left):
        yield Turn("expected", "Expected", _text(left.pop(key)))
    if "rubric" in left:
        yield Turn("expected", "Rubric", _text(left.pop("rubric")))
    for key in (key for key in _REASONS if key in left):
        yield from _reasons(key, left)
    if "error" in left:
        yield Turn("error", "Error in the trace", _text(left.pop("error")))
    if left:
        yield Turn("other", "The rest of the trace", json.dumps(left, indent=1, ensure_ascii=False))


def _messages(asked: Any) -> Iterator[Turn]:
    if not (isinstance(asked, list) and all(isinstance(each, dict) and "role" in each for each in asked)):
        yield from [Turn("asked", "Prompt", _text(asked))] * (asked is not None)
        return
    for message in asked:
        role, rest = (
            str(message["role"]),
            {key: each for key, each in message.items() if each and key != "role"},
        )
        text = "\n".join(filter(None, [_text(rest.pop("content", "")), _text(rest) if rest else ""]))
        yield Turn("said" if role == "assistant" else "asked", role.capitalize(), text)


def _reasons(key: str, left: dict[str, Any]) -> Iterator[Turn]:
    value = left[key]
    if isinstance(value, dict) and (said := _completion(value.get("response"))) is not None:
        yield Turn("reason", "Judge's reason", _text(said))
    elif isinstance(value, dict) and key == "explanations":
        yield from (Turn("reason", f"Reason for {name}", _text(each)) for name, each in left.pop(key).items())
    else:
        yield Turn("reason", "Judge's reason", _text(left.pop(key)))


def _completion(body: Any) -> Any:
    """What was said in a chat completion, or None if this is not one."""
    match body:
        case {"choices": [{"message": {"content": content}}, *_]}:
            return content
    return None


def _text(value: Any) -> str:
    match value:
        case str(text) | {"type": "text", "text": str(text)}:
            return text
        case list():
            return "\n".join(map(_text, value))
    return json.dumps(value, indent=1, ensure_ascii=False)
