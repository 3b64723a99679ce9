"""Files as people, Windows and spreadsheets save them give the same rows, or a refusal that says where and why."""

import codecs
import csv
import gzip
import io
import json
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from domain.common.errors import InvalidInput
from domain.transfer.feedback_rows import FEEDBACK_LAYOUT
from domain.transfer.rows import ReadOptions, Refusal, Row, column_key
from providers.files import read_batches

ROWS = [
    {"category": "tool_error", "description": 'Café "Zoë"; down, again'},
    {"category": "observation", "description": "fine"},
]
CSV = 'category,description\ntool_error,"Café ""Zoë""; down, again"\nobservation,fine\n'
LINES = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)


def entries(content, **options):
    file = io.BytesIO(content if isinstance(content, bytes) else content.encode())
    return [
        entry for batch in read_batches(file, FEEDBACK_LAYOUT, ReadOptions(**options), 7) for entry in batch.entries
    ]


def rows(content, **options):
    found = entries(content, **options)
    assert [entry for entry in found if isinstance(entry, Refusal)] == []
    return [{column_key(name): value for name, value in row.fields.items()} for row in found]


def outcome(content):
    return [(entry.place, isinstance(entry, Row)) for entry in entries(content)]


def notices(content):
    batches = read_batches(io.BytesIO(content), FEEDBACK_LAYOUT, ReadOptions(), 1000)
    return [notice for batch in batches for notice in batch.step.notices]


def separated(separator):
    return CSV.replace("y,d", f"y{separator}d").replace('r,"', f'r{separator}"').replace("n,f", f"n{separator}f")


SAVED = {
    "plain": CSV,
    "semicolons": separated(";"),
    "tabs": separated("\t"),
    "pipes": separated("|"),
    "spaces after commas": separated(", "),
    "space after a quote": CSV.replace('again"', 'again" '),
    "sep line": "sep=;\r\n" + separated(";"),
    "unusual sep line": "sep=~\n" + separated("~"),
    "crlf": CSV.replace("\n", "\r\n"),
    "cr": CSV.replace("\n", "\r"),
    "no last line end": CSV.rstrip(),
    "blank rows": CSV.replace("\nobs", "\n\n   \n,\nobs") + ",\n\n",
    "title": '[Export] of "reports", March\n\n' + CSV,
    "header style": CSV.replace("category,description", " CATEGORY , Description "),
    "trailing separators": CSV.replace("\n", ",\n"),
    "joined files": CSV.replace("\nobs", "\n\ufeffcategory,description\nobs"),
    "code fence": f"```csv\n{CSV}```\n",
    "bom": codecs.BOM_UTF8 + CSV.encode(),
    "utf-16": separated("\t").encode("utf-16"),
    "utf-16 big-endian": codecs.BOM_UTF16_BE + CSV.encode("utf-16-be"),
    "utf-16 unmarked": CSV.encode("utf-16-le"),
    "utf-16 with a Chinese title": f"反馈报告\n{CSV}".encode("utf-16"),
    "utf-32": CSV.encode("utf-32"),
    "windows-1252": CSV.encode("cp1252"),
    "json lines": LINES,
    "json lines, cr": LINES.replace("\n", "\r"),
    "json lines, utf-16": LINES.replace("\n", "\r\n").encode("utf-16"),
    "json lines, bom": codecs.BOM_UTF8 + LINES.encode(),
    "json lines, fenced": f"```json\n// reports\n{LINES}```",
    "objects from jq": "".join(json.dumps(row, indent=2) + "\n" for row in ROWS),
    "array": json.dumps(ROWS),
    "indented array": json.dumps(ROWS, indent=4),
    "array with a trailing comma": json.dumps(ROWS)[:-1] + ",]",
    "objects with a trailing comma": LINES.replace('"}', '", }'),
    "rest page": json.dumps({"items": ROWS, "total": 2, "page": 1, "per_page": 20, "pages": 1}, indent=2),
    "rest page, items last": json.dumps({"total": 2, "next": None, "items": ROWS}),
    "rest pages": "".join(json.dumps({"items": page, "total": 2}) for page in ([ROWS[0]], [ROWS[1]], [])),
}


@pytest.mark.parametrize("form", SAVED)
def test_every_way_of_saving_gives_the_same_rows(form):
    assert rows(SAVED[form]) == ROWS


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Сервер упал", "cp1251"),
        ("服务器错误", "gbk"),
        ("サーバー表示", "cp932"),
        ("Błąd połączenia", "cp1250"),
        ("Server neodpovídá a spojení je přerušeno", "cp1250"),
    ],
)
@pytest.mark.parametrize("ascii_rows", [1, 20_000])
def test_a_code_page_is_detected_or_named(text, encoding, ascii_rows):
    content = ("category,description\n" + "observation,fine\n" * ascii_rows + f"tool_error,{text}\n").encode(encoding)
    assert rows(content)[-1]["description"] == text
    assert rows(content, encoding=encoding)[-1]["description"] == text


def test_sampling_never_splits_a_two_byte_character():
    texts = ["x" * padding + "サーバーの表" + "." * 300 for padding in range(200)]
    content = "category,description\n" + "".join(f"observation,{text}\n" for text in texts)
    assert [row["description"] for row in rows(content.encode("cp932"))] == texts


@pytest.mark.parametrize("text", ["fine", "Zoë", "\x1b[31mred\x1b[0m", "padded\0\0\0\0", "Zoë\0\0"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_utf_8_needs_no_notice(text, encoding):
    assert notices(f"category,description\nobservation,{text}\n".encode(encoding)) == []


@pytest.mark.parametrize("encoding", ["klingon", "hex", "utf-16"])
def test_an_unusable_encoding_is_named_in_the_error(encoding):
    with pytest.raises(InvalidInput, match=encoding):
        entries(CSV.encode("utf-16-le"), encoding=encoding)


def test_reading_as_windows_1252_is_announced():
    assert "Windows-1252" in notices(CSV.encode("cp1252"))[0]


@pytest.mark.parametrize("sound", [CSV, LINES], ids=["csv", "json"])
def test_an_undecodable_byte_refuses_only_its_row(sound):
    first, second = entries(sound.encode().replace(b"fine", b"fi\xffne"))
    assert first.fields == ROWS[0]
    assert "encoding" in second.reason


def test_csv_rows_are_placed_by_their_first_line():
    content = 'Title\ncategory,description\na,"two\nlines"\n\nb,c,surplus\nshort\nd,e\n'
    assert outcome(content) == [("line 3", True), ("line 6", False), ("line 7", False), ("line 8", True)]


@pytest.mark.parametrize("last", ["c,three", 'c,"three"'])
def test_an_unclosed_quote_affects_no_other_row(last):
    content = f'category,description\na,"one\nb,two\n{last}\n'
    assert outcome(content) == [("line 2", False), ("line 3", True), ("line 4", True)]


@pytest.mark.parametrize(
    "broken",
    ['{"category": "a", "description": "cut', '{"category":', "words", "7", pytest.param("[" * 5000, id="deep")],
)
def test_a_broken_json_line_affects_no_other_row(broken):
    found = entries(f"{LINES}{broken}\n{LINES}")
    assert [row.place.split(",")[0] for row in found if isinstance(row, Row)] == [
        "line 1",
        "line 2",
        "line 4",
        "line 5",
    ]
    assert found[2].place.startswith("line 3")


def test_a_broken_item_of_an_indented_array_is_skipped_alone():
    content = json.dumps([ROWS[0], {"context": {"a": [{"b": 1}]}, "oops": 0}, ROWS[1]], indent=2)
    assert outcome(content.replace('"oops": 0', '"oops" 0')) == [
        ("line 2, item 1", True),
        ("line 6, item 2", False),
        ("line 16, item 3", True),
    ]


def test_an_array_that_is_truncated_is_reported():
    *found, last = entries(json.dumps(ROWS)[:-1])
    assert [row.fields for row in found] == ROWS
    assert "rows may be missing" in last.reason


def test_a_report_with_a_field_named_items_is_not_a_rest_page():
    report = {"category": "observation", "items": [{"a": 1}]}
    assert rows(json.dumps(report)) == [report]


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (b"PK\x03\x04rest", "Save it as CSV"),
        (gzip.compress(CSV.encode(), mtime=0), "gzip.*unpack it"),
        ("tool_error,down\n", "no CSV header with the needed columns"),
        ("category,status\n", "line 1 .* column named description"),
        ("category,description,Description\n", "2 columns named 'description'"),
    ],
)
def test_a_file_that_cannot_be_read_says_why(content, complaint):
    with pytest.raises(InvalidInput, match=complaint):
        entries(content)


def test_only_a_trailing_comma_outside_a_string_is_dropped():
    assert rows('{"a": [",]", {"b": ",}",},],}') == [{"a": [",]", {"b": ",}"}]}]
    assert outcome('{"a": ",}" "b": 1}\n{"a": ,}\n') == [("line 1", False), ("line 2", False)]


def test_an_empty_file_has_no_rows():
    [batch] = read_batches(io.BytesIO(), FEEDBACK_LAYOUT, ReadOptions(), 10)
    assert batch.step.notices == ["The file holds no rows."]
    assert entries("") == entries(" \n") == entries("[]") == entries("category,description\n") == []


def test_cells_may_be_huge():
    row = {"category": "a", "description": "x\n" * 400_000}
    assert rows(f'category,description\na,"{row["description"]}"') == rows(json.dumps([row])) == [row]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.text(min_size=1).filter(lambda text: text == text.strip()), min_size=1), st.sampled_from(",;\t"))
def test_any_text_survives_in_any_format(texts, separator):
    written = [{"category": "a", "description": text} for text in texts]
    table = io.StringIO()
    writer = csv.DictWriter(table, ["category", "description"], delimiter=separator)
    writer.writeheader()
    writer.writerows(written)
    assert rows(table.getvalue()) == rows(json.dumps(written, ensure_ascii=False)) == written


@pytest.mark.parametrize(
    ("start", "row", "end"),
    [
        ("category,description\n", "a,{}\n", ""),
        ("", '{{"description":"{}"}}\n', ""),
        ('{"items":[', '{{"description":"{}"}},', "]}"),
    ],
    ids=["csv", "json lines", "one line"],
)
@pytest.mark.slow
def test_memory_does_not_grow_with_the_file(tmp_path, start, row, end):
    path = tmp_path / "large"
    path.write_text(start + row.format("x" * 2000) * 15_000 + end)
    with path.open("rb") as file:
        tracemalloc.start()
        try:
            count = sum(len(batch.entries) for batch in read_batches(file, FEEDBACK_LAYOUT, ReadOptions(), 100))
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
    assert count == 15_000
    assert peak < path.stat().st_size / 4
