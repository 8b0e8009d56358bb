"""JSON that every reader reads alike."""

import json
from collections import Counter
from pathlib import Path

from touchstone.errors import TouchstoneError


def refuse_repeated_keys(content: bytes, path: Path | str, line: int | None = None) -> None:
    """Of a key written twice, some readers take the first and some the last."""

    def refusal(code: str, cause: str) -> TouchstoneError:
        return TouchstoneError.of(code, cause, "Get the bundle again from its author.", path=path, line=line)

    def check(pairs: list[tuple[str, object]]) -> None:
        if len(dict(pairs)) < len(pairs):
            [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
            cause = f"The key {key!r} appears twice in one object, so two readers could read it differently."
            raise refusal("duplicate_key", cause)

    try:
        json.loads(content.decode("utf-8-sig"), object_pairs_hook=check)
    except (ValueError, RecursionError) as error:
        raise refusal("file_malformed", f"This is not JSON: {error}.") from None
