"""Changes that tend to keep a file's syntax, and so reach the code behind its parser."""

import copy
import json
import re

_TOKEN = re.compile(rb'"(?:[^"\\\n]|\\.)*"|[\w.+-]+|\[[^\[\]]*\]|\{[^{}]*\}')
_AWKWARD = [
    *b"null true false 0 -0 -1 1.5 1e308 -1e308 1e999 1e-320 4294967296 NaN Infinity [] {} [[]] [null]".split(),
    *rb'"" "0" "nan" "\u0000" "\ud800" "\u0301" "\n" "a.b" ".." "/" "*" "^a$" "line" {"a":null} {"":1}'.split(),
    *(b"", b'" "', b"9" * 20, b"9" * 400, b"9" * 5000, b"x" * 300, b"\xff", "²é\u2028".encode()),
    *(b"[" * depth + b"]" * depth for depth in (70, 700, 3000)),
]
_WORDS = [
    "",
    " ",
    "a",
    "A",
    "a.b",
    "a,b",
    "a/b",
    "..",
    "*",
    "^a$",
    "{}",
    "<b>",
    "\0",
    "\n",
    "e\u0301",
    "x" * 300,
]
_OF_ITS_TYPE = {
    bool: [True, False],
    int: [0, 1, 2, 3, -1, 1000, 10**6, 2**32, 10**12, 2**63],
    float: [0.0, 1.0, -1.0, 0.5, 1e-320, 8e307, 1.7e308, -1.7e308],
    str: _WORDS,
    list: [[]],
    dict: [{}],
    type(None): [0, 1, True, "a", [], {}],
}


def with_awkward_token(content, rng):
    """One word, string or bracket replaced, by an awkward value or by another from the same file."""
    tokens = [found for _ in range(2) if (found := _TOKEN.search(content, _boundary(content, rng)))]
    if not tokens:
        return content
    new = rng.choice(_AWKWARD) if rng.random() < 0.7 else tokens[-1][0]
    return content[: tokens[0].start()] + new + content[tokens[0].end() :]


def _boundary(content, rng):
    return content.rfind(rng.choice([b":", b":", b",", b" ", b">"]), 0, rng.randrange(len(content) + 1)) + 1


def with_changed_value(content, rng):
    """JSON or JSON Lines with one change that tends to keep its schema too. Raises ValueError on any other."""
    whole = not re.search(rb"\}\n\{", content)
    documents = [json.loads(each) for each in ([content] if whole else content.splitlines())]
    places = list(_places(documents))
    (parent, key), value = (place := rng.choice(places)), place[0][place[1]]
    alike = [each[at] for each, at in places if type(each[at]) is type(value)]
    namesakes = [each[at] for each, at in places if at == key]
    change = rng.choice(["remove", "copy", "null", "edge", "edge", "alike", "namesake", "namesake"])
    if change == "remove":
        del parent[key]
    elif change == "copy" and isinstance(parent, list):
        parent.insert(rng.randrange(len(parent) + 1), parent.pop(key) if rng.random() < 0.5 else value)
    elif change == "copy":
        parent[rng.choice([*_WORDS, *(at for _, at in places if isinstance(at, str))])] = value
    else:
        choices = {"null": [None], "edge": _OF_ITS_TYPE[type(value)], "alike": alike, "namesake": namesakes}
        parent[key] = copy.deepcopy(rng.choice(choices[change]))
    indent = 2 if content.startswith(b'{\n  "') else None
    return "".join(json.dumps(each, indent=indent) + "\n" for each in documents).encode()


def _places(parent):
    for key, child in parent.items() if isinstance(parent, dict) else enumerate(parent):
        yield parent, key
        if isinstance(child, dict | list):
            yield from _places(child)
