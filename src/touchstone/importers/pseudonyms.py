"""`--pseudonyms`: other names for ids, clusters and fingerprints, under which every figure and finding is the same.

They are keyed by a digest of the sources that is stored nowhere. So whoever has the sources gets the same ones
again, and nobody else can test a guess. They keep what the analysis reads from a name: which are equal, which
are spelt alike, and how the ids sort.
"""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from touchstone.errors import TouchstoneError
from touchstone.importers.packs import Finished
from touchstone.items.codes import enumerated, first_rows
from touchstone.items.spellings import folded, plain_ids
from touchstone.text import spreadsheet_text

SUFFIX = ".pseudonyms.csv"  # of the table of originals, which lies beside the run and is never sealed
_BYTES = 8


def pseudonymous(packs: list[Finished], sources: Iterable[Path]) -> tuple[list[Finished], pl.DataFrame]:
    """The packs, which share one set of pseudonyms, and a table of what each pseudonym stands for."""
    key, frames = _key(sources), [pack.items.frame for pack in packs]
    twins = [list(_naming_strata(pack)) for pack in packs]
    ids = _distinct(frame["item_id"] for frame in frames)
    clusters = _distinct(f[name] for f, own in zip(frames, twins, strict=True) for name in ("cluster", *own))
    prints = _distinct(frame["fingerprint"] for frame in frames if "fingerprint" in frame)
    names = {
        "item_id": (ids, _alike(ids, "p" + _in_order(ids, key)) + _lengths(ids)),
        "cluster": (clusters, _alike(clusters, "c" + _keyed(clusters, key))),
        "fingerprint": (prints, _precedence(prints, frames) + _keyed(prints, key)),
    }

    def renamed(pack: Finished, strata: list[str]) -> Finished:
        frame = pack.items.frame
        columns = [frame[name].replace(*names[name]) for name in names if name in frame]
        columns += [enumerated(frame[name].cast(pl.String).replace(*names["cluster"])) for name in strata]
        return pack._replace(items=replace(pack.items, frame=frame.with_columns(columns)))

    listed = (
        pl.select(field=pl.lit(field), pseudonym=names[field][1], original=names[field][0])
        for field in ("item_id", "cluster")
        if len(names[field][0])
    )
    return list(map(renamed, packs, twins)), pl.concat(listed)


def as_csv(originals: pl.DataFrame) -> bytes:
    inert = pl.Series("original", map(spreadsheet_text, originals["original"]), pl.String)
    return originals.with_columns(inert).write_csv(include_bom=True).encode()


def _key(sources: Iterable[Path]) -> bytes:
    """What starts each digest sets it apart from the SHA-256 that the import records."""
    digests = set()
    for path in sources:
        with path.open("rb") as stream:
            digests.add(hashlib.file_digest(stream, lambda: hashlib.sha256(b"pseudonyms\0")).digest())
    return hashlib.sha256(b"".join(sorted(digests))).digest()


def _naming_strata(pack: Finished) -> Iterator[str]:
    """Those that repeat the cluster or the id, as the key that a log is clustered by does."""
    frame = pack.items.frame
    for stratum in pack.items.strata:
        values = frame[f"stratum.{stratum}"].cast(pl.String)
        for field in ("cluster", "item_id"):
            both = pl.DataFrame([values, frame[field]]).drop_nulls()
            if both.height and all(
                (folded(some[:, 0]) == folded(some[:, 1])).all() for some in (both[:9], both)
            ):
                if pack.record.strata.get(stratum):
                    cause = f"The values listed for {stratum!r} are names that --pseudonyms hides."
                    raise TouchstoneError.of("import_error", cause, "Leave out their --stratum-values.")
                yield values.name
                break


def _distinct(columns: Iterable[pl.Series]) -> pl.Series:
    texts = [pl.Series(dtype=pl.String), *(each.cast(pl.String) for each in columns)]
    return pl.concat(texts).drop_nulls().unique().sort()


def _keyed(names: pl.Series, key: bytes) -> pl.Series:
    digests = (hashlib.blake2b(name.encode(), key=key, digest_size=_BYTES).hexdigest() for name in names)
    return pl.Series(digests, dtype=pl.String)


def _in_order(names: pl.Series, key: bytes) -> pl.Series:
    """Rising numbers. They depend on all the names, so that two imports never give one number to two items."""
    everyone = names.to_frame().write_ndjson().encode()
    drawn = np.frombuffer(hashlib.shake_256(key + everyone).digest(_BYTES * len(names)), ">u8")
    rising = np.sort(drawn // 2) + np.arange(len(names), dtype=np.uint64)
    return pl.Series(rising.astype(">u8").tobytes().hex(" ", _BYTES).split(), dtype=pl.String)


def _alike(names: pl.Series, pseudonyms: pl.Series) -> pl.Series:
    """Where some names are one name spelt in two ways, all say which is theirs, for `plain_ids` to read."""
    if plain_ids(names).n_unique() == len(names):
        return pseudonyms
    cased, plain = (
        pseudonyms.gather(first_rows(plain_ids(names, keep_case=keep).to_frame())) for keep in (True, False)
    )
    return pseudonyms + "~" + cased + "~" + plain


def _lengths(ids: pl.Series) -> pl.Series | str:
    """Numbered ids also sort by length, so that q9 comes before q10. A person's name does not show its length."""
    if not ids.str.contains("[0-9]").all():
        return ""
    return pl.select(pl.lit("").str.pad_end(ids.str.len_bytes().rank("dense") - 1, "x")).to_series()


def _precedence(prints: pl.Series, frames: list[pl.DataFrame]) -> pl.Series:
    """Of an item's several fingerprints the least counts, so those keep their order."""
    several = pl.col("fingerprint").n_unique().over("item") > 1
    rivals = _distinct(frame.filter(several)["fingerprint"] for frame in frames if "fingerprint" in frame)
    places = pl.Series([f"{at:09}-" for at in range(len(rivals))], dtype=pl.String)
    return prints.replace_strict(rivals, places, default="", return_dtype=pl.String)
