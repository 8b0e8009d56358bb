"""A second checker, written from docs/bundle-format.md in the standard library alone.

It shares no code with Touchstone, so that it tests the page. If a change to Touchstone breaks it, mend the
page first, and then mend this from the page. It checks that a bundle is intact, and recomputes rates and the
verdicts on them. Everything else is listed in `not_covered`.
"""

import hashlib
import json
from collections import Counter
from contextlib import contextmanager
from math import isclose

from tests.second_checker.card_text import NotCovered, in_full, read_yaml
from tests.second_checker.grades import gate, reachable, verdict
from tests.second_checker.rates import Pack

# Findings that change no limit and no verdict, or whose effect is worked out here from the rows.
UNDERSTOOD = {
    *("values_missing", "cells_empty", "no_items", "blanks_excused", "items_unstated", "inapplicable"),
    *(
        "interpreter_unpinned",
        "uncontained",
        "egress_unenforced",
        "limits_unenforced",
        "stand_in",
        "summary_only",
    ),
    *("imported", "unknown_origin", "derived", "gold_assumed_random", "totals_absent", "clusters_uneven"),
    *("grouping_chosen_later", "optional_chosen_later", "resampling_chosen_later"),
    *("stratum_unstated", "group_may_be_hidden"),
}
OTHER_FIGURES = ("calibration", "costs", "judged", "replicate_variance", "disparities", "composites")


def sha256(content):
    return hashlib.sha256(content).hexdigest()


def intact(folder):
    manifest = json.loads((folder / "MANIFEST.json").read_bytes())
    paths = [path for path in folder.rglob("*") if path.is_symlink() or not path.is_dir()]
    if manifest["bundle_format"] != 1 or any(path.is_symlink() or not path.is_file() for path in paths):
        return False
    files = [
        {"path": "/".join(parts), "sha256": sha256(content), "size": len(content)}
        for parts in sorted(path.relative_to(folder).parts for path in paths)
        if parts != ("MANIFEST.json",)
        for content in [folder.joinpath(*parts).read_bytes()]
    ]
    canonical = json.dumps(files, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return files == manifest["files"] and sha256(canonical.encode()) == manifest["sha256"]


def agree(found, stored):
    if isinstance(found, dict):
        return isinstance(stored, dict) and all(agree(found[key], stored.get(key)) for key in found)
    if isinstance(found, int | float) and isinstance(stored, int | float):
        return isclose(found, stored, rel_tol=1e-9, abs_tol=1e-12)
    return found == stored


class Check:
    """`agreed` counts what was recomputed, by kind. `wrong` and `not_covered` name all the rest."""

    def __init__(self, folder):
        self.folder, self.agreed, self.wrong = folder, Counter(), []
        self.not_covered = {"the bundle": "whether it is consistent or authentic"}
        if (folder / "WITHHELD.json").exists():
            self.not_covered["a withheld copy"] = "whether it is intact, and so all else"
            return
        if not intact(folder):
            self.wrong.append("not intact")
            return
        with self.trying("estimates.json"):
            self.read()
            self.figures()
            if scorecard := self.json("scorecard.json"):
                with self.trying("scorecard.json"):
                    self.grades(scorecard)

    @contextmanager
    def trying(self, what):
        try:
            yield
        except NotCovered as why:
            self.not_covered[what] = str(why)

    def compare(self, kind, what, found, stored):
        if agree(found, stored):
            self.agreed[kind] += 1
        else:
            self.wrong.append(what)

    def text(self, name):
        return (self.folder / name).read_text("utf-8-sig") if (self.folder / name).exists() else ""

    def json(self, name):
        return json.loads(self.text(name) or "{}")

    def read(self):
        self.estimates, self.lock = self.json("estimates.json"), self.json("plan.lock.json")
        self.edition = self.estimates.get("edition", 1)
        if "estimates_format" not in self.estimates or self.edition not in (1, 2):
            raise NotCovered("no estimates of a known edition")
        if self.lock.get("analysis", {}).get("mix"):
            raise NotCovered("a mix")
        declared = {pack["id"]: pack for pack in (self.json("import.json") or self.lock).get("packs", ())}
        rows = {}
        for row in map(json.loads, filter(str.strip, self.text("items.jsonl").split("\n"))):
            rows.setdefault(row.get("pack_id"), []).append(row)
        optional = self.estimates["settings"]["optional"]
        self.packs = {name: Pack(declared.get(name, {}), rows[name], self.edition, optional) for name in rows}
        self.findings = {caveat["code"] for caveat in self.estimates["caveats"]} - UNDERSTOOD

    def pack(self, name, metric):
        pack = self.packs.get(next(iter(self.packs)) if name is None and len(self.packs) == 1 else name)
        if not pack or metric not in pack.outcomes:
            raise NotCovered("not the rate of an outcome")
        return pack

    def undisturbed(self, metric):
        """Deciding limits and verdicts are covered only if no finding could have moved them."""
        figures = [each for each in self.estimates["estimates"] if each["metric"] == metric]
        flags = {flag for each in figures for flag in each.get("flags", ())}
        if others := (self.findings | flags) - UNDERSTOOD:
            raise NotCovered(", ".join(sorted(others)))

    def figures(self):
        self.not_covered |= {name: "not rates" for name in OTHER_FIGURES if self.estimates.get(name)}
        for stored in self.estimates["estimates"]:
            name, cell = stored["metric"], stored["stratum"]
            what = f"{stored['pack_id']}: {name} {json.dumps(cell)}"
            with self.trying(what):
                pack = self.pack(stored["pack_id"], name)
                self.compare("rates", what, rate := pack.rate(name, cell), stored)
                if self.edition > 1:
                    with self.trying(what := f"{what}, deciding"):
                        self.undisturbed(name)
                        found = pack.deciding(name, cell)
                        found = found if rate["n"] or rate["missing"] else dict.fromkeys(found)
                        self.compare("deciding", what, found, stored["deciding"])
        for stored in self.estimates["extremes"]:
            name, which, keys = stored["metric"], stored["which"], stored["keys"]
            with self.trying(what := f"{stored['pack_id']}: {which} {name} by {' x '.join(keys)}"):
                found = self.extreme(self.pack(stored["pack_id"], name), name, keys, which)
                printed = stored | {"point_low": stored["point"], "point_high": stored["point"]}
                self.compare("extremes", what, found, stored.get("deciding") or stored["bounds"] or printed)

    def extreme(self, pack, name, keys, which, excused=False):
        self.undisturbed(name)
        if which == "gap" or len(keys) != 1:
            raise NotCovered("a gap, or several keys")
        return pack.extreme(name, keys[0], which == "lowest", excused)

    def levels(self, indicator):
        metric = indicator["metric"]
        source, name = metric.get("source", "estimate"), metric.get("name")
        if source == "audit":
            response = read_yaml(self.text("audit.yaml") or "responses: {}")["responses"].get(indicator["id"])
            if not response:
                raise NotCovered("an unanswered question")
            return response["level"], response["level"]
        if source not in ("estimate", "worst_stratum") or metric.get("bundle") == "prior" or not name:
            raise NotCovered("not a rate of this run")
        pack, rules = self.pack(metric.get("pack_id"), name), indicator["assessment"]
        self.undisturbed(name)
        excused = metric.get("optional", False)
        if source == "estimate":
            return reachable(rules, pack.deciding(name, metric.get("stratum", {}), excused))
        lowest = metric.get("higher_is_better", rules[0]["condition"].startswith("greater"))
        keys = metric.get("keys") or self.estimates["settings"]["by"]
        return reachable(rules, self.extreme(pack, name, keys, "lowest" if lowest else "highest", excused))

    def grades(self, scorecard):
        card, verdicts = in_full(read_yaml(self.text("score_card.yaml"))), []
        stored = {each["id"]: each for each in scorecard["indicators"]}
        for indicator in card["indicators"]:
            with self.trying(what := f"verdict {indicator['id']}"):
                ceilings = card.get("tier_ceilings", {}) | indicator.get("tier_ceilings", {})
                ceiling = ceilings.get(self.lock.get("access_tier"))
                if indicator.get("each_pack") or (ceilings and not ceiling):
                    raise NotCovered("each_pack, or a tier with no ceiling")
                verdicts.append(verdict(*self.levels(indicator), card["levels"], ceiling))
                self.compare("verdicts", what, verdicts[-1], stored.get(indicator["id"]))
        if asked := scorecard["gate"]:
            if len(verdicts) < len(card["indicators"]):
                raise NotCovered("a gate on verdicts that are not covered")
            self.compare(
                "gates", "gate", {"result": gate(verdicts, card["levels"], asked["requirement"])}, asked
            )
