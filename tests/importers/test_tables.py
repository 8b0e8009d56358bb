import uuid
from decimal import Decimal

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support.logs import KEY, Run, refusal, write_workbook, zipfile
from touchstone.api.compare import compare
from touchstone.contracts import limits

COLUMNS = {"id": "id", "outcome": "ok", "score": "value", "stratum": "group", "pack": "p"}
CLEAN = "id,ok,value,group\n007,true,0.5,a\n7,false,1234.5,b\n8,,,b\n"
CELLS = [
    ["id", "ok", "value", "group"],
    ["007", True, 0.5, "a"],
    [7, False, 1234.5, "b"],
    [8, None, None, "b"],
]
EXPECTED = [("007", True, 0.5, "a"), ("7", False, 1234.5, "b"), ("8", None, None, "b")]


def saved(home, text):
    (home / "table.csv").write_bytes(text.encode())
    return home / "table.csv"


def read(home, path, **options):
    rows = Run(home, path, **COLUMNS | options).rows
    return [
        (row["item_id"], row["outcome"]["ok"], row["score"]["value"], row["stratum"]["group"]) for row in rows
    ]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r").replace(",", "\t"),
        "sep=;\nid;ok;value;group\n007;WAHR;0,5;a\n7;FALSCH;1.234,5;b\n8;#NV;-;b",
        'Results, March\n\n,,,\nID , OK,Value,GROUP,\n\n007,YES,.5,a,\n,,,\n7,0,"1,234.5",b,\n8,N/A,NaN,b\n\n',
        'id, ok, value, group, note\n007, 1.0, 5e-1, "a" , 5" disk\n7, Fail, 1 234.5, b, 3" disk\n8,,,b\n',
        ",id,ok,value,group\n0,007,True,0.5,a\n,id,ok,value,group\n1,7,False,1234.5,b\n2,8,,,b\n",
    ],
)
def test_a_file_as_people_save_it_gives_the_clean_result(tmp_path, text):
    assert read(tmp_path, saved(tmp_path, text)) == EXPECTED


def test_workbooks_and_parquet_give_the_clean_result(tmp_path):
    titled = [[], [None, "Results"], *([None, *row] for row in CELLS)]
    assert read(tmp_path, write_workbook(tmp_path / "a.xlsx", Empty=[], Data=titled)) == EXPECTED
    frame = pl.DataFrame(EXPECTED, CELLS[0], orient="row").with_columns(nested=pl.lit([1]))
    frame.write_parquet(tmp_path / "a[1].parquet")
    assert read(tmp_path, tmp_path / "a[1].parquet") == EXPECTED


def test_a_workbooks_numbers_keep_their_digits(tmp_path):
    values = [1e-12, 0.12345678901234, 1e200, 1.234]
    path = write_workbook(tmp_path / "a.xlsx", Data=[["value"], *([each] for each in values)])
    assert [row["score"]["value"] for row in Run(tmp_path, path, score="value").rows] == values


def test_a_second_sheet_of_results_must_be_chosen_and_is_stated(tmp_path):
    path = write_workbook(tmp_path / "a.xlsx", Notes=[["By the risk team"]], March=CELLS, April=CELLS[:2])
    assert "'March', 'April'" in refusal(tmp_path, path, **COLUMNS)[0].message
    run = Run(tmp_path, path, sheet="april", **COLUMNS)
    assert (len(run.rows), "'March'" in run.findings["sheets_left_out"]) == (1, True)


@pytest.mark.parametrize(
    ("text", "line", "column", "words"),
    [
        (CLEAN + "9,maybe,1,a\n", 5, 2, "'maybe' under 'ok'"),
        ("Title\n\n" + CLEAN.replace(",a", ',"a\na"') + "\n9,true,lots,a\n", 9, 3, "'lots' under 'value'"),
        (CLEAN + "9,true,inf,a\n", 5, 3, "not a number"),
        (CLEAN + "Total,1,1235,\n", 5, 1, "totals row"),
        (CLEAN + "Average,,617,\n", 5, 1, "totals row"),
        (CLEAN + ",1,1235,\n", 5, 1, "blank"),
        (CLEAN + "\nSource: the risk team\n", 6, 1, "a note"),
        (CLEAN + "9,true,0,5,a\n", 5, 5, "more cells"),
        (CLEAN + '9,true,1,"a\n10,true,1,a\n', 5, None, "cannot be read"),
        (CLEAN + "7,true,1,b\n", 5, None, "lines 3 and 5"),
        ("9,true,1,a\n" + CLEAN, 1, None, "above the header"),
        ('id,ok,value,group\n1,true,"1,234",a\n', 2, 3, "thousands"),
        ("id;ok;value;group\n1;true;1.234;a\n", 2, 3, "thousands"),
        ("id,ok,value,group\n1,true,85%,a\n2,true,85,a\n", 3, 3, "no % sign"),
        ("id,ok,value,group,ok\n1,true,1,a,false\n", 1, 5, "2 columns"),
        ("id,ok,value,group\n1,,1,a\n", 1, 2, "no values"),
        (CLEAN.replace("value", "valeu"), 1, None, "Did you mean 'valeu'?"),
        ("id,ok,value,group\n", None, None, "no rows"),
        ("", None, None, "empty"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named_at_its_own_place(tmp_path, text, line, column, words):
    [problem] = refusal(tmp_path, saved(tmp_path, text), **COLUMNS)
    assert (problem.line, problem.column, words in str(problem)) == (line, column, True)


def test_a_workbooks_problem_has_its_sheet_row_and_column(tmp_path):
    rows = [[], *([None, *row] for row in (*CELLS, [9, "maybe", 1, "a"]))]
    [problem] = refusal(tmp_path, write_workbook(tmp_path / "a.xlsx", Data=rows), **COLUMNS)
    assert (problem.line, problem.column, problem.message[:12]) == (6, 3, "Sheet 'Data'")


@pytest.mark.parametrize(
    ("cells", "decimal", "expected"),
    [
        (["1,234", "0,5"], None, [1.234, 0.5]),
        (["1.234", "0.5"], None, [1.234, 0.5]),
        (["1.234", "2.345,5"], None, [1234, 2345.5]),
        (["1,234", "1,234,567"], None, [1234, 1234567]),
        (["1,234", "7"], ".", [1234, 7]),
        (["1,234", "1.234"], ",", [1.234, 1234]),
        (["57%", "−12,5 %"], None, [0.57, -0.125]),
    ],
)
def test_the_column_or_the_option_settles_the_decimal_mark(tmp_path, cells, decimal, expected):
    path = saved(tmp_path, "id;value\n" + "".join(f"{n};{cell}\n" for n, cell in enumerate(cells)))
    assert [
        row["score"]["value"] for row in Run(tmp_path, path, score="value", decimal=decimal).rows
    ] == expected


def test_without_ids_a_totals_row_is_still_seen_and_the_label_average_is_not_one(tmp_path):
    text = "level,value\neasy,1\naverage,2\nhard,3\naverage,4\n"
    run = Run(tmp_path, saved(tmp_path, text), score="value")
    assert (run.figure("value").point, list(run.findings)) == (2.5, ["ids_by_position"])
    for foot in (",10\n", "Mean,2.5\n", "Max,4\n", "yhteensä,10\n"):
        assert refusal(tmp_path, saved(tmp_path, text + foot), score="value")[0].line == 6


def test_an_empty_row_in_a_lone_column_is_missing(tmp_path):
    found = Run(tmp_path, saved(tmp_path, "ok\ntrue\n\nfalse\n\n\n"), outcome="ok").figure("ok")
    assert (found.n, found.missing) == (2, 1)


def test_an_outcome_from_two_columns(tmp_path):
    path = saved(tmp_path, "truth,guess,sure\ncat,cat,0.9\ncat,None,50%\n1,1.0,1\ncat,,0\ncat,Cat,1\n")
    assert "letter case" in refusal(tmp_path, path, outcome="truth==guess")[0].message
    run = Run(tmp_path, path, outcome=["truth~=guess", "exact=truth===guess"])
    assert [row["outcome"]["correct"] for row in run.rows] == [True, False, True, None, True]
    assert run.figure("exact").k == 2


def test_replicates_clusters_confidence_and_a_range(tmp_path):
    rows = "".join(f"q{n},run {run},p{n // 2},{n % 2},0.{n},{n}\n" for run in "BA" for n in range(4))
    path = saved(tmp_path, "id,run,passage,ok,sure,stars\n" + rows)
    options = {
        "outcome": "ok",
        "score": "stars",
        "confidence": "sure",
        "cluster": "passage",
        "replicate": "run",
    }
    run = Run(tmp_path, path, ranges={"stars": (0, 5)}, **options)
    assert [run.rows[3][key] for key in ("item_id", "replicate", "cluster", "confidence")] == [
        "q3",
        1,
        "p1",
        0.3,
    ]
    assert (run.figure("ok").items, run.figure("ok").n) == (4, 8)
    [pack] = run.imported.record.packs
    assert (pack.calibrates, pack.metrics["stars"].range) == ("ok", (0, 5))
    assert "outside 0 to 2" in refusal(tmp_path, path, ranges={"stars": (0, 2)}, **options)[0].message
    assert "--replicate" in refusal(tmp_path, path, outcome="ok")[0].remedy
    assert "not from 0 to 1" in refusal(tmp_path, path, **options | {"confidence": "stars"})[0].message


def test_a_credential_in_a_named_column_is_withheld(tmp_path):
    assert KEY not in Run(tmp_path, saved(tmp_path, CLEAN + f"{KEY},1,1,{KEY}\n"), **COLUMNS).text()


def test_broken_and_oversized_files_are_refused(tmp_path, monkeypatch):
    for name in ("a.xlsx", "a.parquet"):
        (tmp_path / name).write_text(CLEAN)
        assert "cut off" in refusal(tmp_path, tmp_path / name, **COLUMNS)[0].message
    path = write_workbook(tmp_path / "b.xlsx", Data=[[" " * 2 * limits.MIB]])
    monkeypatch.setattr(limits, "TABLE_BYTES", limits.MIB)
    assert refusal(tmp_path, path, **COLUMNS)[0].code == "too_large"


@pytest.mark.parametrize(
    ("ids", "foot"),
    [
        ([f"q{n}" for n in range(7)], "Keskiarvo,0.5\n"),
        ([f"q{n}" for n in range(7)], "平均,0.44\n標準偏差,0.3\n"),
        (list("abcdefg"), "Whole team,0.44\n"),
        (list("abcdefg"), "Whole team,0.443\n"),
    ],
)
def test_a_totals_row_is_seen_whatever_its_label_and_rounding(tmp_path, ids, foot):
    rows = zip(ids, [0.1, 0.2, 0.3, 0.5, 0.5, 0.6, 0.9], strict=True)
    text = "id,value\n" + "".join(f"{id},{value}\n" for id, value in rows)
    assert refusal(tmp_path, saved(tmp_path, text + foot), score="value")[0].line == 9
    assert len(Run(tmp_path, saved(tmp_path, text + "q7,0.44\n"), score="value").rows) == 8


@pytest.mark.parametrize("rows", ["1,True\n0,False\n0,True\n", "0.5,.50\n12,1.2e1\n3,4\n"])
def test_one_value_in_two_notations_is_no_silent_failure(tmp_path, rows):
    path = saved(tmp_path, "truth,guess\n" + rows)
    assert "notation" in refusal(tmp_path, path, outcome="truth==guess")[0].message
    assert Run(tmp_path, path, outcome="truth~=guess").figure("correct").k == 2


def test_two_cells_that_both_say_nothing_are_no_silent_pass(tmp_path):
    path = saved(tmp_path, "truth,guess\nEU,NA\nNA,NA\nNone,None\n")
    for operator in ("==", "~="):
        assert [each.line for each in refusal(tmp_path, path, outcome=f"truth{operator}guess")] == [3]
    assert Run(tmp_path, path, outcome="truth===guess").figure("correct").k == 2


def test_a_cluster_in_merged_cells_does_not_leave_its_items_unrelated(tmp_path):
    path = saved(tmp_path, "id,passage,ok\n1,p1,1\n2,,1\n3,p2,0\n")
    [problem] = refusal(tmp_path, path, outcome="ok", cluster="passage")
    assert (problem.line, "merged" in problem.remedy) == (3, True)


def with_sheet(home, edit, understated=0):
    with zipfile.ZipFile(write_workbook(home / "a.xlsx", Data=CELLS)) as source:
        members = {name: source.read(name).decode() for name in source.namelist()}
    with zipfile.ZipFile(home / "b.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in members.items():
            archive.writestr(name, edit(text) if "sheet1" in name else text)
        archive.infolist()[-1].file_size -= understated
    return home / "b.xlsx"


def test_a_workbook_is_measured_by_what_it_holds_and_not_by_what_it_declares(tmp_path):
    def far(cell, declared):
        row = f'<row r="1048576">{cell}</row></sheetData>'
        start = f'<dimension ref="A1:{declared}"/><sheetData>'
        return with_sheet(
            tmp_path, lambda text: text.replace("</sheetData>", row).replace("<sheetData>", start)
        )

    assert read(tmp_path, far('<c r="XFD1048576" s="0"/>', "XFD1048576")) == EXPECTED
    assert refusal(tmp_path, far('<c r="XFD1048576"><v>1</v></c>', "D4"), **COLUMNS)[0].code == "too_large"
    assert refusal(tmp_path, far("<c/>" * 60 + "<c><v>1</v></c>", "D4"), **COLUMNS)[0].code == "too_large"
    assert "damaged" in refusal(tmp_path, with_sheet(tmp_path, str, understated=1), **COLUMNS)[0].message


def parquet(home, **columns):
    pq.write_table(pa.table(columns), home / "a.parquet")
    return home / "a.parquet"


ONE = "12345678-1234-5678-1234-567812345678"


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        (pa.array([2**64 - 1], pa.uint64()), str(2**64 - 1)),
        (pa.array([2**53 + 1]), str(2**53 + 1)),
        (pa.array([7.0]), "7"),
        (pa.array([Decimal(7)], pa.decimal128(38)), "7"),
        (pa.array([" a "]).dictionary_encode(), "a"),
        (pa.array([uuid.UUID(ONE).bytes], pa.uuid()), ONE),
        (pa.array([b"\xff\0"]), "ff00"),
        (pa.array(["12"], pa.json_()), "12"),
        (pa.array([1], pa.date32()), "1970-01-02"),
    ],
)
def test_parquet_ids_of_each_type(tmp_path, column, expected):
    assert Run(tmp_path, parquet(tmp_path, id=column, ok=[True]), outcome="ok").rows[0]["item_id"] == expected


@pytest.mark.parametrize("decimal", [None, ","])
@pytest.mark.parametrize(
    ("column", "expected"),
    [
        (pa.array(np.array([0.25, 1.125], "float16")), [0.25, 1.125]),
        (pa.array([0.1, float("nan")], pa.float32()), [0.1, None]),
        (pa.array([Decimal("1.234"), None]), [1.234, None]),
        (pa.array([1500, 1234], pa.duration("ms")), [1.5, 1.234]),
    ],
)
def test_parquet_scores_of_each_type(tmp_path, column, expected, decimal):
    rows = Run(tmp_path, parquet(tmp_path, value=column), score="value", decimal=decimal).rows
    assert [row["score"]["value"] for row in rows] == expected


def test_a_time_zone_that_is_an_offset_does_not_spoil_a_parquet_file(tmp_path):
    path = parquet(tmp_path, ok=[True], when=pa.array([0], pa.timestamp("us", "+05:30")))
    assert (
        Run(tmp_path, path, outcome="ok", stratum="when").rows[0]["stratum"]["when"].startswith("1970-01-01")
    )
    assert "--outcome ok" in refusal(tmp_path, path)[0].remedy


def test_a_parquet_file_that_misstates_its_rows_is_refused(tmp_path):
    path = parquet(tmp_path, ok=[True])
    # In the footer, the count of rows comes just before the list of row groups.
    path.write_bytes(path.read_bytes().replace(b"\x16\x02\x19\x1c\x19", b"\x16\x0c\x19\x1c\x19"))
    assert "states 6 rows and holds 1" in refusal(tmp_path, path, outcome="ok")[0].message


def test_parquet_structs_are_columns_and_lists_are_named_as_such(tmp_path):
    path = parquet(tmp_path, doc=[{"meta": {"lang": "en"}, "ok": True}, None], tags=[[1], [2]])
    rows = Run(tmp_path, path, outcome="doc.ok", stratum="doc.meta.lang").rows
    assert [(row["outcome"]["doc.ok"], row["stratum"]["doc.meta.lang"]) for row in rows] == [
        (True, "en"),
        (None, None),
    ]
    assert "holds lists" in refusal(tmp_path, path, score="tags")[0].message
    assert "--outcome doc.ok" in refusal(tmp_path, path)[0].remedy


def test_a_workbooks_number_is_not_multiplied_by_the_decimal_option(tmp_path):
    path = write_workbook(tmp_path / "a.xlsx", Data=[["value"], ["1,234"], [1.234]])
    assert [each.line for each in refusal(tmp_path, path, score="value", decimal=",")] == [3]


def test_a_workbooks_row_of_errors_is_not_dropped(tmp_path):
    error = ValueError()
    path = write_workbook(
        tmp_path / "a.xlsx", Sums=[[1], [], [error]], Data=[*CELLS[:2], [], [8, error, error, "b"]]
    )
    assert read(tmp_path, path) == [EXPECTED[0], EXPECTED[2]]
    path = write_workbook(tmp_path / "a.xlsx", Data=[*CELLS, [error] * 4])
    assert [each.line for each in refusal(tmp_path, path, **COLUMNS)] == [5]


def test_a_column_that_is_headed_like_an_id_is_one(tmp_path):
    path = saved(tmp_path, "Question ID,ok\n1,1\n1,1\n2,0\n")
    assert refusal(tmp_path, path, outcome="ok")[0].code == "row_duplicate"
    assert len(Run(tmp_path, path, outcome="ok", cluster="question_id").rows) == 3
    assert "--id" in refusal(tmp_path, saved(tmp_path, "doc_id,qid,ok\n1,1,1\n"), outcome="ok")[0].remedy


def test_two_tables_without_ids_do_not_pair_by_position(tmp_path):
    base, candidate = (
        Run(tmp_path, saved(tmp_path, "ok\n" + "1\n" * k + "0\n" * (40 - k)), outcome="ok") for k in (20, 26)
    )
    [found] = compare(base.path, candidate.path).differences
    assert (found.paired, found.low < 0) == (False, True)


@pytest.mark.parametrize(
    ("foot", "line"),
    [
        ("Everyone,1,3,all\n", 8),
        ("Everyone,,3.0,all\nSpread,,1.4,all\n", 8),
        ("Everyone,1,4,\n", 8),
        ("\nEveryone,1,4,all\n", 9),
        ("Whole team,1,4,all\n", 8),
    ],
)
def test_a_totals_row_among_ids_that_are_words(tmp_path, foot, line):
    rows = zip(["ant", "bee", "cat", "dog", "eel", "fox"], [1, 3, 5, 2, 5, 2], strict=True)
    text = "id,ok,value,group\n" + "".join(f"{id},1,{value},a\n" for id, value in rows)
    assert [each.line for each in refusal(tmp_path, saved(tmp_path, text + foot), **COLUMNS)] == [line]
    assert len(read(tmp_path, saved(tmp_path, text + "gnu,,4,b\n"))) == 7


def test_a_constant_score_does_not_hide_a_totals_row(tmp_path):
    path = saved(tmp_path, "id,a,b\nant,1,1\nbee,2,1\ncat,6,1\nEveryone,3,1\n")
    assert refusal(tmp_path, path, score=["a", "b"])[0].line == 5
