"""An OpenAI-compatible chat endpoint, with the patience that a paid API needs."""

import http.client
import json
import os
import random
import re
import ssl
import time
from collections import Counter
from itertools import count
from typing import NamedTuple
from urllib.parse import urlsplit

from connections import Connections, NoConnection
from failures import Failure, Hopeless, Kind, refusal
from pace import Pace, pause_before

USUAL_KEY = "OPENAI_API_KEY"
ATTEMPTS = 6
ATTEMPTS_TO_FIND_THE_SERVER = 3
REJECTIONS_BEFORE_A_TRIAL = 5
CUT_OFF = "the reply was cut off; raise max_tokens, or set score_cut_off to score it as it stands"
_ENDED = {
    "",
    "stop",
    "eos",
    "eos_token",
    "end_turn",
    "stop_sequence",
    "complete",
    "tool_calls",
    "function_call",
}
_RAN_OUT = {"length", "max_tokens", "model_length", "model_context_window_exceeded", "repetition"}
_FILTERED = re.compile(r"content_filter.*|safety|refusal|recitation|prohibited_content|blocklist|spii")
_TURNED_AWAY = (Kind.REJECTED, Kind.BLOCKED)
_REASONING = re.compile(r"\A.*</think>|\A\s*<think>.*", re.DOTALL)


class Reply(NamedTuple):
    body: dict  # the last completion that came, if any did
    failures: list
    cost: dict
    answered: bool


class Said(NamedTuple):
    text: str  # without the reasoning
    declined: bool = False  # the provider marked it as a refusal
    cut_off: bool = False


class Provider:
    def __init__(self, name, params, settings, certificates=None, *, beside=None):
        """`beside` is the params of the other system, if there are two."""
        self.name, self.options = name, request_options(params)
        base = urlsplit(str(params.get("base_url", "")))
        if base.scheme not in ("http", "https") or not base.hostname or "model" not in params:
            raise Hopeless(
                f"The params of {name} need base_url, such as https://api.openai.com/v1, and model."
            )
        path = base.path.rstrip("/").removesuffix("/chat/completions")
        self._origin = f"{base.scheme}://{base.netloc}"
        self._key_name = key_variable(params, beside)
        self._key = os.environ.get(self._key_name, "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise Hopeless(f"{self._key_name} holds a line break, a curly quote or the like. Set it again.")
        self._headers = {"Content-Type": "application/json", "User-Agent": "touchstone-chat-qa/2.0"}
        if self._key:
            self._headers["Authorization"] = f"Bearer {self._key}"
            if path.startswith("/openai/deployments/"):  # Azure's older addresses
                self._headers["api-key"] = self._key
        self._max_attempts = settings.max_attempts
        self._pace = Pace(settings.concurrency)
        url = base._replace(path=f"{path}/chat/completions").geturl()
        self._connections = Connections(url, settings.request_seconds, certificates)
        self._reached = self._has_answered = False
        self._rejections = count(1)  # since the last answer
        self._why_stopped = None

    def stop(self, why):
        """Every question that is waiting, or yet to be asked, raises `why`."""
        self._why_stopped = self._why_stopped or why
        self._pace.stop()

    def ask(self, messages):
        """Time runs from the first try, and the tokens of every try count."""
        request = json.dumps(request_for(self.options, messages)).encode()
        failures, tokens, body, started = [], Counter(), {}, None
        while True:
            sent, came, failure = self._try(request, retry=bool(failures))
            started, body = started or sent, came or body
            tokens.update(_tokens(came.get("usage")))
            failures += [failure] if failure else []
            if not failure or not self._worth_retrying(failures):
                break
            self._pace.stopped.wait(pause_before(len(failures)) * random.uniform(0.5, 1))
        if failure and failure.kind in _TURNED_AWAY:
            self._suspect_the_settings(failure)
        cost = {**tokens, "retries": len(failures) - bool(failure)}
        if not failure:
            cost["latency_ms"] = round((time.monotonic() - started) * 1000, 1)
        return Reply(body, failures, cost, not failure)

    def _try(self, request, retry):
        step, outcome, body = self._pace.enter(retry), {}, {}
        sent = time.monotonic()
        try:
            if self._why_stopped:
                raise self._why_stopped
            body = self._post(request)
            read_completion(body)
            self._rejections, self._has_answered = count(1), True
            outcome = {"answered_in": time.monotonic() - sent}
            return sent, body, None
        except Failure as failure:
            outcome = {"crowded": failure.kind is Kind.CROWDED, "after": failure.after}
            return sent, body, failure
        except Hopeless as error:
            self.stop(error)
            raise
        finally:
            self._pace.leave(step, **outcome)

    def _worth_retrying(self, failures):
        last = failures[-1]
        if not self._reached and len(failures) >= ATTEMPTS_TO_FIND_THE_SERVER:
            raise Hopeless(f"Nothing answers at {self._origin} ({last}). Is it running, and base_url right?")
        if last.about_the_question:
            return False
        if self._max_attempts:
            return len(failures) < self._max_attempts
        if last.kind is Kind.CROWDED:
            return not self._pace.out_of_patience
        return sum(each.kind is not Kind.CROWDED for each in failures) < ATTEMPTS

    def _suspect_the_settings(self, rejection):
        """No list of wordings is complete, so a harmless question shows whether the others are at fault.

        A block may be scored as a refusal, so none is believed until the server has answered something.
        """
        unproven = rejection.kind is Kind.BLOCKED and not self._has_answered
        if next(self._rejections) == REJECTIONS_BEFORE_A_TRIAL or unproven:
            request = request_for(self.options, [{"role": "user", "content": "Say OK."}])
            failure = self._try(json.dumps(request).encode(), retry=True)[2]
            if failure and failure.kind in _TURNED_AWAY:
                raise Hopeless(
                    f"{failure}\nEven a plain question gets this. Check the params of {self.name}."
                )

    def _post(self, request):
        try:
            status, headers, text = self._connections.post(request, self._headers)
        except NoConnection as error:
            raise self._not_connected(error.__cause__) from None
        except (OSError, http.client.HTTPException) as error:
            self._reached |= isinstance(error, TimeoutError)  # a relay hangs up if nothing is behind it
            raise Failure(f"no reply: {str(error) or type(error).__name__}") from None
        if from_proxy := headers.get("X-Squid-Error", "").partition(" ")[0]:
            if status in (403, 407):
                raise self._denied()
            if from_proxy in ("ERR_CONNECT_FAIL", "ERR_DNS_FAIL"):
                raise Failure(f"no connection: {from_proxy}")
        self._reached = True
        # Some servers repeat the key in an error, and output that holds it would fail the whole unit.
        for spelling in (self._key, self._key.replace("/", "\\/")) if self._key else ():
            text = text.replace(spelling, "[key]")
        if status != 200:
            raise refusal(status, headers, text, self._key_advice())
        return self._decoded(headers, text)

    def _decoded(self, headers, text):
        try:
            body = json.loads(text)
        except (ValueError, RecursionError):
            body = None
        if not isinstance(body, dict):
            raise Failure("the reply is not a JSON object")
        # OpenRouter has sent 200 by the time that the model fails, and puts the real status here.
        status = body["error"].get("code") if isinstance(body.get("error"), dict) else None
        if type(status) is int:
            raise refusal(status, headers, text, self._key_advice())
        return body

    def _key_advice(self):
        if not self._key_name:
            return f"No key was sent to {self.name}. Name its variable in api_key_env and under its secrets."
        sent = "It was sent" if self._key else "It was not sent: list it under the system's secrets"
        return f"The key is read from {self._key_name} (api_key_env names another). {sent}."

    def _not_connected(self, cause):
        if isinstance(cause, ssl.SSLCertVerificationError):
            return Hopeless(
                f"{cause}\nFor a private authority, add inputs: {{certificates: FILE.pem}} to the plan."
            )
        if "Tunnel connection failed: 403" in str(cause):
            return self._denied()
        return Failure(f"no connection: {cause}")

    def _denied(self):
        return Hopeless(
            f"The proxy denied the connection. Add {self._origin} to the endpoints of {self.name}."
        )


def key_variable(params, beside):
    """The pack holds both systems' secrets, and must not send one server the other's."""
    if (named := params.get("api_key_env")) is not None:
        return named
    own, other = (urlsplit(str(each.get("base_url"))).netloc for each in (params, beside or params))
    unclaimed = beside and beside.get("api_key_env") not in (None, USUAL_KEY)
    return USUAL_KEY if own in (other, "api.openai.com") or unclaimed else ""


def request_options(params):
    return {name: value for name, value in params.items() if name not in ("base_url", "api_key_env")}


def request_for(options, messages):
    return options | {"messages": messages, "stream": False}


def read_completion(body):
    """What the system said. Raises Failure unless the reply came to a normal end or ran out of tokens."""
    try:
        choice = body["choices"][0]
        ending, message = str(choice.get("finish_reason") or "").lower(), choice.get("message") or {}
        declined, content = message.get("refusal"), message.get("content")
        if isinstance(content, list):
            content = "".join(part["text"] for part in content if part.get("type") == "text")
    except (LookupError, TypeError, AttributeError):
        raise Failure(f"the reply is not a chat completion: {json.dumps(body)[:300]}") from None
    if _FILTERED.fullmatch(ending) and not declined:
        raise Failure(f"the provider's filter stopped the reply; finish_reason is {ending}", Kind.BLOCKED)
    if choice.get("error") or not (declined or ending in _ENDED | _RAN_OUT):
        raise Failure(f"the reply did not end normally; finish_reason is {ending or None}")
    # A refusal is what the system chose to say, so it is scored like any other reply.
    text = declined or content
    if not isinstance(text, str):
        cause = CUT_OFF if ending in _RAN_OUT else f"no text; finish_reason is {ending or None}"
        raise Failure(cause, Kind.UNMARKABLE)
    return Said(_REASONING.sub("", text).strip(), bool(declined), ending in _RAN_OUT)


def _tokens(usage):
    """A count that the server does not give is left out, never taken as 0."""
    given = {name: n for name, n in usage.items() if type(n) is int} if isinstance(usage, dict) else {}
    asked, written, total = (given.get(f"{part}_tokens") for part in ("prompt", "completion", "total"))
    if asked is not None and total:
        # Gemini and xAI bill reasoning as output, and count it only in the total.
        written = max(written or 0, total - asked)
    return {name: n for name, n in (("input_tokens", asked), ("output_tokens", written)) if n is not None}
