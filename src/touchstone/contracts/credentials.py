"""Recognising a credential by its name or by its shape, so that it never enters a file."""

import re
from collections.abc import Iterator

from touchstone.contracts.plan import SECRET_IN_ARGV

_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_SECRET_ENDINGS = frozenset(
    {"apikey", "auth", "authorization", "cookie", "credential", "credentials", "passphrase", "passwd"}
    | {"password", "pwd", "secret", "accesstoken", "authtoken", "secretkey", "apitoken"}
    | {"apikeys", "cookies", "passwords", "secrets"}
)
_KINDS_OF_KEY = frozenset(
    {"access", "account", "admin", "api", "app", "auth", "client", "encryption", "license", "master"}
    | {"private", "secret", "service", "signing", "subscription"}
    | {"anthropic", "aws", "azure", "cohere", "gemini", "google", "groq", "mistral", "openai", "openrouter"}
)
# A language model has tokens too.
_KINDS_OF_TEXT_TOKEN = frozenset(
    {"answer", "begin", "bos", "cls", "end", "eos", "eot", "first", "image", "last", "mask", "max", "min"}
    | {"next", "no", "pad", "per", "sep", "special", "start", "stop", "target", "think", "unk", "yes"}
)
# Inside a mapping such as `auth`, these describe the credential and are not it.
_DESCRIPTIONS = frozenset(
    {"audience", "enabled", "endpoint", "env", "file", "header", "id", "kind", "method", "mode", "name"}
    | {"path", "port", "provider", "region", "scheme", "scope", "scopes", "timeout", "type", "url"}
    | {"user", "username"}
)
_MODES = ("", "none", "true", "false", "basic", "bearer", "oauth", "oauth2")
_SHAPES = re.compile(
    r"""
    (?<![\w-]) (?:
        (?:sk|xai|pplx|nvapi|glpat|xox[abprs])- (?: [\w-]{0,40}[A-Za-z0-9]{12} | (?=[\w-]{0,40}\d\d) [\w-]{12} )
      | (?:hf|gh[pousr]|gsk|r8)_ [A-Za-z0-9]{16}
      | sk_(?:live|test)_ [A-Za-z0-9]{12}
      | github_pat_ (?: \w{16} | \d\w{8} )
      | (?:AKIA|ASIA) [A-Z0-9]{16}
      | AIza (?: [\w-]{30} | Sy[\w-]{14} )
      | eyJ [\w-]{8,400} \. eyJ [\w-]{8}
      | Bearer \x20 (?=[\w.~+/-]{0,40}\d) [\w.~+/-]{12}
    )
    | -----BEGIN \x20 [A-Z ]{0,20} PRIVATE \x20 KEY
    | :// [^\s/:@]{0,200} : [^\s/@]{1,200} @
    | :// (?=[\w-]{0,200}\d) [\w-]{16,200} @
    | (?i: authorization ) :\x20? Basic \x20 [A-Za-z0-9+/]{8}
    | (?i: api[_-]?key ) ["']? [:=\x20] \x20? ["']? (?=[\w-]{0,40}\d) [\w-]{20}
    | ;\x20? (?i: password | pwd ) = [^\s;]{4}
    | [?&] (?i: (?:api[_-]?)?key | (?:access[_-]?)?token | password | secret ) = [^\s&]{8}
    """,
    re.VERBOSE | re.ASCII,
)


def names_a_credential(name: str) -> bool:
    """True of api_key, accessToken and X-Api-Key; false of max_tokens, answer_key and api_key_env."""
    before, last = _last_words(name)
    if last in ("key", "keys"):
        return before in _KINDS_OF_KEY
    if last == "token":
        return before not in _KINDS_OF_TEXT_TOKEN
    return last in _SECRET_ENDINGS


def holds_a_credential(text: str) -> bool:
    """True of text with a provider's key in it, or a URL with a password."""
    return bool(_SHAPES.search(text))


def literal_credentials(value: object, *, named: bool = False) -> Iterator[tuple[str | int, ...]]:
    """The keys and indexes at which parameters hold a credential. `named` if they stand under such a name."""
    if isinstance(value, dict):
        for key, child in value.items() if SECRET_IN_ARGV not in value else ():
            under = names_a_credential(key) or (named and _last_words(key)[-1] not in _DESCRIPTIONS)
            yield from ((key, *rest) for rest in literal_credentials(child, named=under))
    elif isinstance(value, list):
        for index, child in enumerate(value):
            yield from ((index, *rest) for rest in literal_credentials(child, named=named))
    elif isinstance(value, str):
        if holds_a_credential(value) or (named and value.strip().lower() not in _MODES):
            yield ()
    elif named and isinstance(value, int) and value > 999:
        yield ()


def _last_words(name: str) -> list[str]:
    return ["", "", *(word.lower() for word in _WORDS.findall(name))][-2:]
