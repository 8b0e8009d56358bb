"""The part of YAML in which cards are usually written. The standard library reads none."""

import json
import re

TOKEN = re.compile(r"""\s*([\[\]{},]|:(?=\s|$)|"(?:[^"\\]|\\.)*"|'[^']*'|(?:[^\[\]{},:]|:(?=\S))+)""")
KEY = re.compile(r"([\w-]+):(?: +(.*))?$")
PLAIN = {"at_least": "greater_equal_ci_lower", "at_most": "less_equal_ci_upper"}


class NotCovered(Exception):
    """Something that this checker can neither confirm nor refute."""


def scalar(text):
    text = text.strip()
    if text[0] in "|>!&*":
        raise NotCovered(f"the YAML {text}")
    try:
        return json.loads(text)
    except ValueError:
        return text.strip("'")


def flow(tokens):
    opening = tokens.pop(0)
    if opening not in ("[", "{"):
        return scalar(opening)
    found = []
    while tokens[0] not in ("]", "}"):
        if tokens[0] in (",", ":"):
            tokens.pop(0)
        else:
            found.append(flow(tokens))
    tokens.pop(0)
    return found if opening == "[" else dict(zip(found[::2], found[1::2], strict=True))


def block(lines, anchors):
    """Take one node from the front of `lines`, which are pairs of indent and text."""
    indent, text = lines[0]
    if not text.startswith("- ") and not KEY.match(text):
        lines.pop(0)
        return flow([each.strip() for each in TOKEN.findall(text)]) if text[0] in "[{" else scalar(text)
    if text.startswith("- "):
        entries = []
        while lines and lines[0][0] == indent and lines[0][1].startswith("- "):
            lines[0] = (indent + 2, lines[0][1][2:])
            entries.append(block(lines, anchors))
        return entries
    fields = {}
    while lines and lines[0][0] == indent and (match := KEY.match(lines[0][1])):
        lines.pop(0)
        key, rest = match[1], match[2] or ""
        if rest.startswith("*"):
            fields[key] = anchors[rest[1:]]
        elif re.fullmatch(r"(&\w+)?", rest):
            fields[key] = anchors[rest[1:]] = block(lines, anchors)
        else:
            fields[key] = block([(0, rest)], anchors)
    return fields


def read_yaml(text):
    if text.lstrip().startswith('{"'):
        return json.loads(text)
    kept = [line for line in text.splitlines() if line.strip() and not line.lstrip().startswith("#")]
    lines = [(len(line) - len(line.lstrip()), line.strip()) for line in kept]
    try:
        found = block(lines, {})
    except (IndexError, KeyError, ValueError):
        raise NotCovered("this layout of YAML") from None
    if lines or any(" #" in line for line in kept):
        raise NotCovered("this layout of YAML")
    return found


def in_full(card):
    """With the plain forms written out as conditions and thresholds."""
    levels = card.setdefault("levels", ["pass", "fail"])
    for each in card["indicators"]:
        if "id" not in each:
            raise NotCovered("an indicator with no id")
        if isinstance(each["metric"], str):
            each["metric"] = {"name": each["metric"]}
        for key in PLAIN.keys() & each.keys():
            bars = each[key] if isinstance(each[key], dict) else {levels[0]: each[key]}
            each["assessment"] = [{"level": level, key: bar} for level, bar in bars.items()]
            each.setdefault("otherwise", levels[-1] if levels[-1] not in bars else None)
        for rule in each.get("assessment", ()):
            for key in PLAIN.keys() & rule.keys():
                rule.update(condition=PLAIN[key], threshold=rule[key])
            if isinstance(bar := rule["threshold"], str):
                rule["threshold"] = float(bar.rstrip("%")) / (100 if bar.endswith("%") else 1)
        if level := each.get("otherwise"):
            catch_all = {"level": level, "condition": "greater_equal", "threshold": float("-inf")}
            each["assessment"] = [*each["assessment"], catch_all]
    return card
