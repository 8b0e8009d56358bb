import hashlib
import json
import shlex

import pytest

from tests.support.command import envelope, touchstone
from tests.support.logs import inspect_log, refusal, sample, write, write_eval
from touchstone import import_results
from touchstone.errors import TouchstoneError

CARD = """
score_card_name: Quiz
levels: [A, B]
indicators:
  - id: accuracy
    metric: {name: match}
    assessment:
      - {level: A, condition: greater_equal_ci_lower, threshold: 0.9}
      - {level: B, condition: greater_equal_ci_lower, threshold: 0.2}
"""


def test_from_a_log_to_a_graded_report_in_which_absent_samples_cost_the_grade(tmp_path):
    log = write_eval(tmp_path / "log.eval", inspect_log([sample(n) for n in range(40)], ids=list(range(100))))
    (tmp_path / "card.yaml").write_text(CARD)
    [source] = envelope("import", log, "-o", "run", cwd=tmp_path)["result"]["sources"]
    assert (source["name"], source["sha256"]) == ("log.eval", hashlib.sha256(log.read_bytes()).hexdigest())
    printed = touchstone("evaluate", "run", "-s", "card.yaml", cwd=tmp_path).stdout
    [indicator] = json.loads((tmp_path / "run/scorecard.json").read_text())["indicators"]
    assert (indicator["verdict"], indicator["between"]) == ("indeterminate", ["A"])
    for output in (printed, (tmp_path / "run.html").read_text()):
        assert "imported from Inspect" in output
        assert "40 samples against its 100" in output


def test_the_suggested_command_works(tmp_path):
    rows = "".join(f"{n};{'en' if n % 2 else 'yo'};{'yes' if n else 'no'};{n},5;Why {n}?\n" for n in range(6))
    (tmp_path / "my results.csv").write_text("Question ID;Language;Is right;Seconds;Prompt\n" + rows)
    listed = touchstone("import", "my results.csv", cwd=tmp_path, expect=1).stderr
    assert "Language: 'yo', 'en'" in listed
    assert not (tmp_path / "imported").exists()
    [pack] = envelope(*shlex.split(listed.splitlines()[-1])[1:], cwd=tmp_path)["result"]["packs"]
    assert (pack["outcomes"], pack["scores"], pack["strata"]) == (["Is right"], ["Seconds"], ["Language"])


def test_the_problems_of_all_files_come_at_once_and_nothing_is_written(tmp_path):
    good = write(tmp_path / "good.json", inspect_log([sample(1)]))
    bad = [write(tmp_path / "other.json", {"a": 1}), write(tmp_path / "empty.json", inspect_log([], ids=[1]))]
    codes = {each.code for each in refusal(tmp_path, [good, *bad, tmp_path / "absent.eval"])}
    assert codes == {"format_unknown", "log_empty", "file_missing"}
    assert "for a table" in refusal(tmp_path, good, confidence="match")[0].message


def test_only_an_untouched_import_is_replaced(tmp_path):
    log, out = write(tmp_path / "log.json", inspect_log([sample(1)])), tmp_path / "run"
    import_results(log, out)
    assert import_results(log, out, pack="again").packs[0].id == "again"
    (out / "import.json").unlink()
    with pytest.raises(TouchstoneError, match=r"items\.jsonl"):
        import_results(log, out)
