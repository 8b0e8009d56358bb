"""Writes the share of a corpus's words, and of its pairs of words, that are distinct."""

import argparse
import json
import os
import re
from pathlib import Path

TEXTS = Path(os.environ.get("TOUCHSTONE_INPUT_DIR", "/input")) / "texts"


def distinct(texts, n):
    grams = [tuple(words[at : at + n]) for words in texts for at in range(len(words) - n + 1)]
    if not grams:
        raise SystemExit(f"No line of the input `texts` has {n} words.")
    return len(set(grams)) / len(grams)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--systems-params", type=json.loads, required=True)
    parser.add_argument("--test-params", type=json.loads, required=True)
    parser.add_argument("--output-dir", type=Path, default=Path("/output"))
    output = parser.parse_args().output_dir

    try:
        lines = TEXTS.read_text(encoding="utf-8-sig").splitlines()
    except (FileNotFoundError, UnicodeDecodeError):
        raise SystemExit("The plan must give the input `texts`, saved as UTF-8.") from None
    texts = [re.findall(r"\w+", line.casefold()) for line in lines]
    output.mkdir(parents=True, exist_ok=True)
    totals = {f"distinct_{n}": distinct(texts, n) for n in (1, 2)}
    (output / "result.json").write_text(json.dumps({"metrics": totals}))


if __name__ == "__main__":
    main()
