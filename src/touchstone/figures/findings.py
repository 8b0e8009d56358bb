"""The catalogue of findings: all that may be said of a run or a figure, and what each does to a grade.

A caveat is a finding about a run, with a sentence of its own. A flag is a finding about one figure.
The manual's list is written from this one.
"""

from collections.abc import Mapping
from enum import Enum
from typing import Literal, NamedTuple

from touchstone.contracts.caveats import Caveat


class Effect(Enum):
    INFORMS = "Informs"
    QUALIFIES = "Is said with the verdict"
    WIDENS = "Widens the deciding limits"
    BLOCKS = "Keeps a rule from being awarded"
    VOIDS = "Leaves the figure ungraded"


INFORMS, QUALIFIES, WIDENS, BLOCKS, VOIDS = Effect


class Finding(NamedTuple):
    code: str
    effects: Mapping[int, Effect]  # from each edition on; the editions before the first do not know it
    message: str  # a clause that can follow "because"
    remedy: str = ""

    @property
    def sentence(self) -> str:
        return f"{self.message[0].upper()}{self.message[1:]}. {self.remedy}".rstrip()

    def effect_in(self, edition: int) -> Effect | None:
        return self.effects.get(max((each for each in self.effects if each <= edition), default=0))


CATALOGUE: dict[str, Finding] = {}


def caveat(code: str) -> Caveat:
    """In the catalogue's own words."""
    return Caveat(code, CATALOGUE[code].sentence)


def register(code: str, effects: Mapping[int, Effect], message: str, remedy: str = "") -> None:
    CATALOGUE[code] = Finding(code, effects, message, remedy)


# A table, one finding to a line.
# fmt: off
# ruff: noqa: E501
_ = register
_INFORMS, _WIDENS, _BLOCKS, _VOIDS = ({1: each} for each in (INFORMS, WIDENS, BLOCKS, VOIDS))
_DECLARE = "Declare the score's range, in the manifest or with `--range`."
_MORE = "Test more items."

# Where the rows came from.
_("imported", _INFORMS, "the rows were imported, so Touchstone did not see them made")
_("unknown_origin", _INFORMS, "there is no record of the run that produced the rows")
_("foreign_run", _INFORMS, "touchstone-dqi made the run, and its ledger has no hash chain")
_("incomplete", _VOIDS, "the pack did not finish", "Finish it with `run --resume`.")
_("incomplete_bounded", {2: QUALIFIES}, "the pack did not finish, and the items that it did not reach count as missing", "Finish it with `run --resume`.")
_("stopped_at_look", {2: QUALIFIES}, "the run stopped early, at a planned look")
_("rows_void", {2: INFORMS}, "a failed attempt wrote invalid rows, or answered items that it was not given")
_("run_not_closed", {1: INFORMS, 2: BLOCKS}, "the run has not gathered its rows into one file", "Finish it with `run --resume`.")
_("rows_altered", _VOIDS, "the rows were changed after they were recorded", "Run or import again.")
_("parent_run", {2: QUALIFIES}, "the pack read an earlier run, whose results were known when this one was planned")
_("units_retried", _INFORMS, "some units needed more than one attempt")
_("errors_retried", {2: INFORMS}, "items that gave an error were asked again")
_("price_unused", {2: INFORMS}, "a price is for a cost that no row reports", "Spell it as the rows do.")
_("replicates_identical", _INFORMS, "every replicate gave the same results")
_("stand_in", _INFORMS, "a stand-in answered in place of a real system")
_("summary_only", _INFORMS, "the pack reports only a summary, with no rows to check it by")
_("scope_narrowed", {1: INFORMS, 2: QUALIFIES}, "the plan covers only part of what the pack declares")
_("dangling_traces", _INFORMS, "some rows name a trace that is not there")
_("output_left_out", _INFORMS, "the pack wrote links or special files, which were left out")

# How the run was contained.
_("uncontained", _INFORMS, "the pack ran without a sandbox")
_("egress_unenforced", _INFORMS, "the pack could reach any host")
_("egress_log_lost", {2: INFORMS}, "an attempt's log of connections was lost, though its allowlist was enforced")
_("egress_denied", _INFORMS, "the pack tried to reach a host that it did not declare")
_("tls_names_unchecked", {2: INFORMS}, "the proxy could not check TLS server names", "Use a squid that was built with OpenSSL.")
_("node_reachable", _INFORMS, "the pack may have been able to reach its Kubernetes node")
_("limits_unenforced", _INFORMS, "the machine could not enforce some limits on packs")
_("interpreter_unpinned", _INFORMS, "a directory pack's interpreter and packages were not pinned")
_("secret_in_argv", _INFORMS, "a secret was passed as an argument")
_("cleartext", _INFORMS, "the pack held secrets and could use plain http://")

# What another tool's results say of themselves.
_("totals_mismatch", {1: INFORMS, 2: BLOCKS}, "the rows do not add up to the tool's own totals", "Import the log as it was written.")
_("totals_absent", _INFORMS, "there were no totals to check the rows against")
_("source_stopped", _INFORMS, "the log was cancelled, failed or was never closed")
_("samples_absent", {1: INFORMS, 2: QUALIFIES}, "a task has no samples, or a planned test has no result")
_("part_of_data_set", {1: INFORMS, 2: QUALIFIES}, "only part of the data set was run")
_("samples_invalidated", _WIDENS, "samples marked as invalid count as missing")
_("scores_unreadable", _WIDENS, "scores that cannot be read count as missing")
_("errors_not_scored", _WIDENS, "samples that the tool scored after an error count as missing")
_("nothing_asserted", _WIDENS, "tests that passed with nothing checked count as missing")
_("samples_stopped", {2: WIDENS}, "samples that the operator stopped count as missing")
_("stopped_early", {2: WIDENS}, "samples that an early stop left unrun count as missing", "Run them all.")
_("checks_failed", {2: WIDENS}, "verdicts from a broken judge or assertion count as missing", "Fix it, and run again.")
_("cut_short", {2: WIDENS}, "an answer cut short by a limit counts as missing, unless it has the worst value", "Raise the limit.")
_("cut_short_undirected", {2: BLOCKS}, "answers that were cut short count as 0, which flatters a metric where lower is better", "Import with --lower-is-better or --higher-is-better, or state `higher_is_better` under the pack's `metrics`.")
_("answers_cached", {2: BLOCKS}, "answers from a cache say nothing of stability or speed", "Run again with the cache off.")
_("labels_mapped", {2: INFORMS}, "a task's own labels were read as numbers")
_("parts_weighted", {2: INFORMS}, "tasks or groups have equal weight, as in the tool's own figure")
_("stratum_left_out", {2: INFORMS}, "a declared stratum holds lists, or differs between repeats, and was left out")
_("log_not_kept", {2: INFORMS}, "a log of confidential inputs was not kept, so its rows cannot be derived again")
_("log_read_otherwise", {2: INFORMS}, "this version of Touchstone reads the pack's log differently from the version that ran it")
_("scores_edited", {1: INFORMS, 2: BLOCKS}, "scores were edited after the scorer gave them", "Give corrections as --gold labels.")
_("samples_retried", _INFORMS, "samples were run again after an error")
_("model_fell_back", {1: INFORMS, 2: BLOCKS}, "another model answered some items", "Run again with no fallback model.")
_("metrics_left_out", _INFORMS, "metrics that are not a mean over items were left out")
_("epochs_averaged", _INFORMS, "epochs were averaged, though the tool combined them differently")
_("ids_by_position", _INFORMS, "items were numbered by their position")
_("sheets_left_out", _INFORMS, "other sheets of the workbook were not read")
_("packs_left_out", {2: INFORMS}, "the source's other packs were not taken")
_("rows_left_out", {2: QUALIFIES}, "--where left out some of the table's rows")
_("picked_by_result", {2: BLOCKS}, "rows were filtered by their own result", "Import them all, and mark failed calls with --error.")
_("columns_ignored", {2: INFORMS}, "a column was set aside with --ignore")
_("spellings_merged", {2: INFORMS}, "values that differ only in spelling were read as one group")

# What the rows show.
_("values_missing", _WIDENS, "some values are missing", "Run the failed and absent items again.")
_("cells_empty", _WIDENS, "a cell has no items, so its figure could be anything", "Test it, or narrow the plan's `strata`.")
_("stratum_unstated", _WIDENS, "some items state no group, and may belong to any", "Give them one, such as `none`.")
_("case_variants", _INFORMS, "some names differ only in letter case; stratum values that do are one cell, unless both are declared")
_("weighted", {2: QUALIFIES}, "the items count by the weights on their rows")
_("weights_unknown", {2: WIDENS}, "a missing item's weight is unknown, so the figure could be anything", "Give each an error row with its weight, or run it.")
_("composite_uncorrected", {2: BLOCKS}, "a composite cannot apply the trusted labels of its parts", "Grade the labelled part by itself.")
_("cut_short_reversed", {2: BLOCKS}, "answers that were cut short count as 0, which flatters a reversed part of a composite", "State that lower is better for that part's metric.")
_("gold_assumed_random", _INFORMS, "the correction assumes that the labelled items were drawn at random")
_("independent_items_violated", {1: INFORMS, 2: WIDENS}, "items with neighbouring ids are alike", "Give related items a cluster.")
_("steady_replicates_violated", {1: INFORMS, 2: WIDENS}, "one replicate differs from the others by more than chance")
_("labels_left_out", {2: WIDENS}, "some items of the drawn sample have no row among the labels", "Label them too.")
_("judge_unchecked", {2: QUALIFIES}, "a judge marked the replies, and no trusted labels check it", "Draw a sample with `touchstone label`.")
_("functional_form_violated", _INFORMS, "a few extreme values, or values outside the declared range, make the interval unreliable", _DECLARE)
_("random_gold_sample_violated", _BLOCKS, "the labelled items do not look like a random sample", "Label items drawn at random.")
_("items_unstated", {2: QUALIFIES}, "nothing says how many items there should be, so any that were left out would not show", "State it with `items` in the plan, or `import --items`.")
_("items_copied", {2: WIDENS}, "some items are copies of each other, and count as one cluster", "If they are different questions, name the columns that tell them apart with `import --asked`.")
_("clusters_uneven", {2: INFORMS}, "a few clusters hold most of the items, so the intervals are wide", "If only these clusters matter, make them a stratum.")

# Flags on one figure.
_("blanks_excused", {2: WIDENS}, "the metric is optional, but a grade counts its blanks as missing", "If they do not apply, write `optional: true` in the card's metric.")
_("extra_copies", {2: WIDENS}, "some items have more copies than others, so a rule must also hold without the extra ones", "Give each question equally often.")
_("labels_decide", {2: WIDENS}, "grades use the figure as corrected by trusted labels", "Label more items, drawn at random.")
_("judge_refuted", {2: BLOCKS}, "the trusted labels show that the judge is biased", "Grade the corrected rate, or use a better judge.")
_("no_items", _INFORMS, "nothing was observed")
_("inapplicable", _INFORMS, "the metric is optional, and applies to no item here")
_("one_cluster", _INFORMS, "one item or cluster gives no interval for a score with no declared range", _DECLARE)
_("constant", _INFORMS, "identical values give no interval for a score with no declared range", _DECLARE)
_("unbounded", _INFORMS, "the data do not give this figure a finite limit", _MORE)
_("few_clusters", _WIDENS, "fewer than 8 independent items: the interval is too unreliable to settle anything", _MORE)
_("dominated", _INFORMS, "a few items have extreme values, so the interval may be too narrow", _DECLARE)
_("outside_range", _VOIDS, "some values lie outside the declared range, so the figure settles nothing", "Correct the range.")
_("missing_unbounded", _WIDENS, "values are missing, and with no declared range they could be anything", _DECLARE)
_("cell_without_interval", _INFORMS, "a cell has no interval, so its figure could be anything", _MORE)
_("one_cell", _INFORMS, "a gap needs two cells")
_("few_in_class", {2: BLOCKS}, "a true or predicted class has fewer than 8 independent items", "Test more items of each class.")
_("no_labels", _INFORMS, "no judged item has a trusted label", "Label a random sample of the items.")
_("error_costs", _BLOCKS, "the cost includes error rows, and an answer might have cost more or less", "Run those items again.")
_("share_untested", {2: WIDENS}, "a part of the mix or composite has under 8 independent items, so its figure could be anything", _MORE)
_("share_unlisted", {2: WIDENS}, "some items are in no stratum of the plan's mix, and count as missing", "Give every value a share, or 0.")
_("mix_not_applied", {2: BLOCKS}, "this kind of figure cannot be weighted to the plan's mix", "Grade its cells, or its worst stratum.")
_("groups_share_clusters", {2: WIDENS}, "some clusters span several groups, so the groups are not independent")
_("groups_excluded", {2: QUALIFIES}, "some groups were left out of the ratio")
_("group_may_be_hidden", {2: WIDENS}, "a whole group may be missing without any row showing it", "State every item's group, or declare the possible values.")
_("noisy", _INFORMS, "noise alone pushes this figure up")

# What was chosen after the run.
_("grouping_chosen_later", _INFORMS, "a grouping was chosen after the run")
_("grouping_dropped", _INFORMS, "a planned grouping was left out")
_("calibration_chosen_later", _INFORMS, "the outcome that confidence is about was chosen after the run")
_("optional_chosen_later", _INFORMS, "a metric was called optional after the run")
_("resampling_chosen_later", _INFORMS, "the seed or the number of resamples was chosen after the run")
_("range_chosen_later", {2: QUALIFIES}, "a range was stated after the run, and the result holds only if no value could lie outside it")
_("figure_chosen_later", {2: INFORMS}, "a figure was defined after the run")
_("figure_not_computed", {2: INFORMS}, "a default or planned figure could not be computed from the rows")
_("card_chosen_after_run", _INFORMS, "no score card was frozen before the run")
_("card_replaced_after_run", _INFORMS, "the score card differs from the frozen one")
_("derived", {2: INFORMS}, "the bundle is a later analysis of a sealed bundle's rows")
_("tier_unknown", _INFORMS, "the access tier is not known, so the card's lowest ceiling applies")
_("best_cell_as_worst", {2: BLOCKS}, "the card asks for the worst stratum, but would grade the best", "Correct `higher_is_better`, or write `source: best_stratum`.")
_("prior_not_comparable", {2: BLOCKS}, "this run and the prior one cannot be fairly compared")
_("prior_unsealed", _INFORMS, "the prior run was not sealed")
_("prior_not_enclosed", _INFORMS, "the prior run's rows are not kept with the grade")

# Two runs compared.
_("unpaired", _INFORMS, "the sides share too few items to be paired")
_("items_unmatched", _WIDENS, "an item that only one side has is missing on the other")
_("strata_differ", _INFORMS, "the sides put some items in different groups")
_("same_rows", {1: INFORMS, 2: QUALIFIES}, "the two sides have the very same rows")
_("packs_differ", {1: INFORMS, 2: QUALIFIES}, "the packs differ in their code, inputs or parameters")
_("recipes_differ", {2: QUALIFIES}, "the two imports define an outcome differently")
_("bars_differ", {2: BLOCKS}, "the two imports define a gated outcome by different thresholds", "Import both with the same condition.")
_("direction_assumed", _INFORMS, "the better direction was taken from the outcome's name")
_("direction_overridden", {1: INFORMS, 2: QUALIFIES}, "the direction given is the opposite of the pack's")
_("worse_not_gated", {1: INFORMS, 2: QUALIFIES}, "a metric that is not gated is shown to be worse")
_("same_run", {2: BLOCKS}, "a run is compared with itself", "Give the candidate's own run.")
_("unpaired_gate", {2: BLOCKS}, "the sides share too few ids to be paired, so items may have been dropped unseen", "Use the same items and ids. If they were drawn separately, give `compare --unpaired`.")
_("ids_respelt", {2: BLOCKS}, "the sides have the same items under different ids", "Spell the ids alike on both sides.")
_("questions_differ", {2: WIDENS}, "some ids stand for different questions on the two sides, and are not paired")
_("items_partly_shared", _BLOCKS, "the sides share only some items, so rows may have been dropped from each", "Use the same items.")
_("cells_untested", _BLOCKS, "neither side has an item in a declared cell", "Test it, or narrow the plans' `strata`.")
_("mixes_differ", _BLOCKS, "unpaired sides hold different mixes of a stratum", "Use the same items.")
_("truth_differs", {2: BLOCKS}, "the sides give some items different true classes", "Score both against the same labels.")
_("labels_disagree", _BLOCKS, "trusted labels show a loss that the judge does not", "Use a better judge.")

# Rankings and trends.
_("systems_left_out", {2: QUALIFIES}, "some packs of the runs were not ranked")
_("lead_unbounded", {2: WIDENS}, "a system seems to lead, but with no declared range a rare extreme value could reverse that", "Declare the range, in the manifest or with `--range NAME LOW HIGH`, or use a quantile.")
_("runs_out_of_order", {2: QUALIFIES}, "the trend's last run is not the newest", "Give the oldest run first.")

# What only a whole bundle shows.
_("frozen_card_not_graded", _INFORMS, "the plan froze a score card, and the bundle holds no grade")
_("grade_superseded", _INFORMS, "the current edition would not award a grade or gate that an earlier one did")
_("files_unchecked", _INFORMS, "only the hashes of some files were checked")
_("files_withheld", _INFORMS, "this copy leaves out traces or inputs", "To read them, ask for the full bundle.")
_("plan_stamped_late", _INFORMS, "the plan was timestamped after the run began")

# A caveat with one of these codes only sums up flags. It bears on the flagged figures, not on the whole pack.
OF_ONE_FIGURE = frozenset({"random_gold_sample_violated"})

# These say why one cell has no number, and so are not true of a figure that is made from many cells.
OF_ONE_CELL = frozenset({"no_items", "no_labels", "one_cluster", "constant", "unbounded", "inapplicable"})

# Findings of a whole pack that bear only on some rules: those on how repeats vary, on time, or that favour low values.
Topic = Literal["repeats", "time", "low"]
_TOPICS: dict[str, set[Topic]] = {"answers_cached": {"repeats", "time"}, "cut_short_undirected": {"low"}}


def bears_on(code: str, topics: Mapping[Topic, bool]) -> bool:
    return code not in _TOPICS or any(topics.get(topic) for topic in _TOPICS[code])
