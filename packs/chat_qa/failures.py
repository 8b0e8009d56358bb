"""What a provider's refusal means: try again, give up on this question, or give up on them all."""

import re
import time
from enum import Enum, auto


class Hopeless(Exception):
    """No question can be answered until the operator changes something."""


class Kind(Enum):
    PASSING = auto()  # worth another try
    CROWDED = auto()  # worth another try, with fewer requests at once
    BLOCKED = auto()  # the provider's filter stopped this question or its reply
    UNMARKABLE = auto()  # the system replied, with no text or only part of it
    QUESTION = auto()  # this question would fail again
    REJECTED = auto()  # the same, unless the fault is in what every request has in common


class Failure(Exception):
    def __init__(self, message, kind=Kind.PASSING, after=None):
        super().__init__(message)
        self.kind, self.after = kind, after

    @property
    def about_the_question(self):
        return self.kind not in (Kind.PASSING, Kind.CROWDED)

    @property
    def final(self):
        """The system has had its try. Asking until a better reply came would flatter it."""
        return self.kind in (Kind.BLOCKED, Kind.UNMARKABLE)


def _any_of(*phrases):
    return re.compile("|".join(phrases), re.IGNORECASE).search


# Providers disagree on the status for each of these, so the words decide.
_is_blocked = _any_of(
    "content_filter", "content_policy", "ResponsibleAIPolicyViolation", "content filtering policy",
    "flagged", "moderation", "guardrail",
)  # fmt: skip
_is_too_long = _any_of(
    "context_length_exceeded", "context (?:length|size|window)", "prompt is too long", "request too large",
    "exceeds the maximum number of tokens", "string_above_max_length", "maximum model length",
)  # fmt: skip
_is_out_of_credit = _any_of(
    "insufficient[_ ](?:quota|credit|balance|funds)", "credit balance is too low", "out of credit",
    "billing_(?:error|hard_limit|not_active)", "reached your specified (?:workspace )?API usage limits",
    "spend_limit_reached",
)  # fmt: skip
_is_daily_quota = _any_of("PerDayPerProject", "free-models-per-day")
_is_bad_key = _any_of("API_KEY_INVALID", "API key (?:not valid|expired)", "pass a valid API key")
_is_bad_setting = _any_of(
    "unsupported[_ ](?:parameter|value)", "unknown[_ ]parameter", "unrecognized request argument",
    r"Unknown name .{1,80} Cannot find field", "model_not_found", "not a valid model",
)  # fmt: skip
_RETRY_DELAY = re.compile(r'"retryDelay": ?"(\d+(?:\.\d+)?)s"')  # Gemini's, in the body


def refusal(status, headers, text, key_advice):
    """The Failure or Hopeless for a reply that is an error."""
    text = " ".join(text.split())
    message, after = f"HTTP {status}: {text[:300]}", _retry_after(headers, text)
    if status == 402 and after is not None:  # OpenRouter: the requests in flight have reserved the balance
        return Failure(message, Kind.CROWDED, after)
    if status >= 500 or status in (408, 409, 425):
        return Failure(message, Kind.CROWDED if _is_overloaded(status, text, after) else Kind.PASSING, after)
    # These come first since they may quote the question, and it can hold any of the words below.
    if status in (400, 403, 422) and _is_blocked(text):
        return Failure(message, Kind.BLOCKED)
    if status == 413 or (status in (400, 422, 429) and _is_too_long(text)):
        return Failure(message, Kind.QUESTION)
    if advice := _advice(status, text, key_advice):
        return Hopeless(f"{message}\n{advice}")
    return Failure(message, Kind.CROWDED if status == 429 else Kind.REJECTED, after)


def _is_overloaded(status, text, after):
    return status == 529 or (status == 503 and (after is not None or "server busy" in text))


def _advice(status, text, key_advice):
    if status == 401 or _is_bad_key(text):
        return key_advice
    if status == 402 or _is_out_of_credit(text):
        return "The account is out of credit. Add some, and run again with --resume."
    if _is_daily_quota(text):
        return "The day's quota is used up. Run again with --resume when it has been renewed."
    if status in (404, 405):
        return "Check the system's model and its base_url, which usually ends in /v1."
    if _is_bad_setting(text):
        return "Every question would get this. Correct the system's params."
    return None


def _retry_after(headers, text):
    """Seconds, from Azure's milliseconds, a number of seconds, Gemini's body or an HTTP date."""
    value = headers.get("Retry-After", "").strip()
    for number, seconds_each in ((headers.get("Retry-After-Ms", ""), 0.001), (value, 1)):
        if number.strip().replace(".", "", 1).isdecimal():
            return float(number) * seconds_each
    if found := _RETRY_DELAY.search(text):
        return float(found[1])
    from email.utils import parsedate_to_datetime  # slow to load, and seldom needed

    try:
        return max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
    except ValueError:
        return None
