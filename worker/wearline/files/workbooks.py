"""The rows of a workbook's sheet.

openpyxl reads .xlsx, because only it tells a cell's format, which turns the 7 that Excel stores back into the
machine 007 that it shows. Calamine reads the other kinds.
"""

from collections.abc import Callable, Iterator, Mapping
from datetime import date, time, timedelta
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO, Any
from zipfile import ZipFile

from wearline.core.words import listed
from wearline.files.grids import TOP, Piece, Row, Score, find_header
from wearline.files.report import Report
from wearline.files.settings import FileSettings

ZIP, OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"  # how such files begin
_ROWS = 5000  # in a piece

Sheets = Mapping[str, Callable[[], Iterator[Row]]]


def sheet_pieces(path: Path, settings: FileSettings, score: Score, report: Report) -> Iterator[Piece]:
    with path.open("rb") as file:
        members = ZipFile(file).namelist() if file.read(4) == ZIP else None
        file.seek(0)
        if members is None or "xl/workbook.bin" in members or "content.xml" in members:
            sheets, visible = _other_sheets(file, report)
        elif "[Content_Types].xml" in members:
            sheets, visible = _xlsx_sheets(file)
        else:
            raise report.error("this is a zip archive; unpack it")
        name = _choose(sheets, visible, settings.sheet, score, report)
        report.note(f"sheet {name!r}")
        rows = sheets[name]()
        yield list(islice(rows, TOP))
        while some := list(islice(rows, _ROWS)):
            yield some


def _choose(sheets: Sheets, visible: list[str], wanted: str | None, score: Score, report: Report) -> str:
    named = [name for name in sheets if name.casefold() == (wanted or "").casefold()]
    if wanted and not named:
        raise report.error(f"there is no sheet {wanted!r}, only {listed(sheets, 20)}")
    scores = {name: find_header(list(islice(sheets[name](), TOP)), score)[0][0] for name in named or visible}
    fitting = [name for name in scores if scores[name] == max(scores.values())]
    if len(fitting) > 1 and scores[fitting[0]]:
        raise report.error(f"the sheets {listed(fitting, 20)} all fit; choose one with `sheet=`")
    return fitting[0]


def _xlsx_sheets(file: IO[bytes]) -> tuple[Sheets, list[str]]:
    """All sheets, and the names of those that are not hidden."""
    import openpyxl

    def rows(sheet: Any) -> Iterator[Row]:
        sheet.reset_dimensions()  # some writers state a wrong size, which would cut the table short
        for row in sheet.iter_rows():
            yield [_with_zeros(cell) if type(cell.value) is int else _shown(cell.value) for cell in row]

    sheets = openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets
    visible = [sheet.title for sheet in sheets if sheet.sheet_state == "visible"]
    return {sheet.title: partial(rows, sheet) for sheet in sheets}, visible


def _other_sheets(file: IO[bytes], report: Report) -> tuple[Sheets, list[str]]:
    from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

    def rows(cells: list[list[Any]]) -> Iterator[Row]:
        return ([_shown(c.value if isinstance(c, CellError) else c) for c in row] for row in cells)

    try:
        book = CalamineWorkbook.from_filelike(file)
        sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        cells = {
            sheet.name: book.get_sheet_by_name(sheet.name, load_merged_cells=False).to_python(
                skip_empty_area=False, preserve_errors=True
            )
            for sheet in sheets
        }
    except CalamineError as error:
        raise report.error(f"cannot be read: the workbook is damaged or has a password ({error})") from error
    visible = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    return {name: partial(rows, some) for name, some in cells.items()}, visible


def _with_zeros(cell: Any) -> str:
    """A whole number, with the leading zeros of a format such as 000."""
    return str(cell.value).zfill(0 if cell.number_format.strip("0") else len(cell.number_format))


def _shown(value: object) -> str | float:
    if value is None:
        return ""
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, timedelta):  # hours, formatted as [h]:mm
        return value.total_seconds() / 3600
    return value if type(value) is float else str(value)
