"""Where a report may be written."""

from os import PathLike
from pathlib import Path

from touchstone.errors import TouchstoneError
from touchstone.files.atomic import beside, refuse_sealed
from touchstone.present.renderers import RENDERERS
from touchstone.text import suggestion


def report_path(bundle: Path, out: str | PathLike[str] | None) -> Path:
    """By default beside the bundle, as HTML."""
    default = bundle.with_suffix(".html") if bundle.is_file() else beside(bundle, ".html")
    path = default if out is None else Path(out)
    if path.suffix.lower() not in RENDERERS:
        cause = "The file's ending chooses the report's format, and this one names none."
        raise TouchstoneError.of("report_format", cause, suggestion(path.suffix, RENDERERS), path=path)
    refuse_sealed(path)
    if path.resolve().is_relative_to(bundle.resolve()):
        cause = "A report is a view of a run, and is never kept inside it."
        raise TouchstoneError.of("report_inside_run", cause, "Choose a place outside it.", path=path)
    return path
