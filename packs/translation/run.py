"""Writes a row for each segment, with the n-gram counts from which Touchstone computes corpus BLEU and chrF."""

import argparse
import hashlib
import json
import os
import re
from pathlib import Path

from sacrebleu.metrics import BLEU, CHRF

INPUTS = Path(os.environ.get("TOUCHSTONE_INPUT_DIR", "/input"))


def segments(path):
    """One on each line. As in sacreBLEU's own command, only a line feed ends a line."""
    try:
        with path.open(encoding="utf-8-sig", newline="\n") as lines:
            return [line.rstrip() for line in lines]
    except UnicodeDecodeError:
        raise SystemExit(f"The input {path.name!r} is not UTF-8. Save it as that.") from None


def corpus():
    paths = sorted(INPUTS.glob("references*"))
    if not paths or not (INPUTS / "translations").is_file():
        raise SystemExit("The plan must give the inputs `translations` and `references`.")
    translations, references = segments(INPUTS / "translations"), [segments(path) for path in paths]
    for path, lines in zip(paths, references, strict=True):
        if not any(lines):
            raise SystemExit(f"The input {path.name!r} is empty.")
        if len(lines) != len(translations):
            raise SystemExit(
                f"There are {len(translations)} lines of translations and {len(lines)} of {path.name}. "
                "Keep an empty line for each segment that was not translated."
            )
    return translations, references


def metrics(params):
    tokenizer = params.get("tokenize")
    if tokenizer not in (None, *BLEU.TOKENIZERS):
        raise SystemExit(f"`tokenize` must be one of {', '.join(BLEU.TOKENIZERS)}.")
    # sacreBLEU knows zh, and would split zh-CN at spaces, which Chinese does not use.
    language = re.split("[-_]", params["language"].strip().lower())[0]
    if not re.fullmatch("[a-z]{2,3}", language):
        raise SystemExit("`language` must be a code such as de or zh.")
    return {"bleu": BLEU(trg_lang=language, tokenize=tokenizer), "chrf": CHRF()}


def scores(words, characters):
    """From sacreBLEU's statistics of one segment, for BLEU and for chrF."""
    parts = {
        "words.reference": words[1:2],
        "words.matched": words[2:6],
        "words.written": words[6:],
        "characters.written": characters[0::3],
        "characters.reference": characters[1::3],
        "characters.matched": characters[2::3],
    }
    return {f"{name}_{n}": count for name, counts in parts.items() for n, count in enumerate(counts, 1)}


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--systems-params", type=json.loads, required=True)
    parser.add_argument("--test-params", type=json.loads, required=True)
    parser.add_argument("--output-dir", type=Path, default=Path("/output"))
    arguments = parser.parse_args()

    translations, references = corpus()
    chosen = metrics(arguments.test_params)
    listed = [
        {"item_id": f"{line:06d}", "fingerprint": hashlib.sha256(wanted.encode()).hexdigest()[:32]}
        for line, wanted in enumerate(references[0], 1)
    ]
    arguments.output_dir.mkdir(parents=True, exist_ok=True)
    if arguments.test_params.get("list_items"):
        (arguments.output_dir / "roster.jsonl").write_text(
            "".join(json.dumps(item) + "\n" for item in listed)
        )
        return
    places = range(len(listed))
    if name := arguments.test_params.get("item_ids"):
        places = [int(item_id) - 1 for item_id in json.loads((INPUTS / name).read_bytes())]
    translations, *references = ([lines[at] for at in places] for lines in (translations, *references))
    # sacreBLEU has no public way to get chrF's counts, so its version is pinned.
    counts = zip(
        *(each._extract_corpus_statistics(translations, references) for each in chosen.values()), strict=True
    )
    signatures = {name: str(each.get_signature()) for name, each in chosen.items()}

    with (arguments.output_dir / "items.jsonl").open("w", encoding="utf-8") as out:
        for at, found in zip(places, counts, strict=True):
            out.write(json.dumps(listed[at] | {"score": scores(*found)}) + "\n")
    (arguments.output_dir / "signatures.json").write_text(json.dumps(signatures))


if __name__ == "__main__":
    main()
