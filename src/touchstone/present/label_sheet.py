"""The sheet on which a person labels a sample, as CSV or as a workbook. Nothing in it runs as a formula."""

import csv
import io
from collections.abc import Collection, Mapping, Sequence

from touchstone.contracts.labelling import FOR_READING
from touchstone.text import spreadsheet_text

Row = Mapping[str, str]

_CELL_CHARACTERS = 32_000  # Excel holds 32,767
_CUT = "\n(Cut short here. The whole of it is in the run's traces.)"


def csv_sheet(rows: Sequence[Row]) -> bytes:
    stream = io.StringIO()
    writer = csv.writer(stream, quoting=csv.QUOTE_ALL)
    writer.writerow(map(spreadsheet_text, rows[0]))
    writer.writerows([spreadsheet_text(_fitted(cell)) for cell in row.values()] for row in rows)
    # Excel reads a file as UTF-8 only if it starts with a byte-order mark.
    return stream.getvalue().encode("utf-8-sig")


def workbook_sheet(rows: Sequence[Row], outcomes: Collection[str]) -> bytes:
    from xlsxwriter import Workbook

    stream = io.BytesIO()
    with Workbook(stream, {"in_memory": True}) as book:
        sheet, bold = book.add_worksheet("Labels"), book.add_format({"bold": True})
        wrapped = book.add_format({"text_wrap": True, "valign": "top"})
        sheet.freeze_panes(1, 0)
        for column, heading in enumerate(rows[0]):
            sheet.set_column(column, column, 60 if heading in FOR_READING[:2] else 20, wrapped)
            sheet.write_string(0, column, heading, bold)
            if heading in outcomes:
                sheet.data_validation(
                    1, column, len(rows), column, {"validate": "list", "source": ["yes", "no"]}
                )
            for line, row in enumerate(rows, 1):
                if row[heading]:
                    sheet.write_string(line, column, _fitted(row[heading]))
    return stream.getvalue()


def _fitted(text: str) -> str:
    whole = text.encode(errors="replace").decode()
    return whole if len(whole) <= _CELL_CHARACTERS else whole[:_CELL_CHARACTERS] + _CUT
