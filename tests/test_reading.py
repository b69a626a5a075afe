import csv
import gzip
import io
import re
import warnings
import zipfile
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pcfs_nb.core._words import AT_SHELL
from pcfs_nb.core.errors import InputError, PCFSWarning
from pcfs_nb.data import _sources
from pcfs_nb.data.reading import describe_columns, read_table, split_target

pytestmark = pytest.mark.filterwarnings("error::pcfs_nb.core.errors.PCFSWarning")

CLEAN = "größe,pay,city,smoker\n1.82,1200,Köln,yes\n,980,São Paulo,no\n-0.5,2450000,None,no\n"
EXPECTED = {
    "größe": [1.82, None, -0.5],
    "pay": [1200, 980, 2450000],
    "city": ["Köln", "São Paulo", "None"],
    "smoker": [True, False, False],
}


@pytest.fixture(autouse=True)
def at_a_shell():
    """Messages name flags."""
    token = AT_SHELL.set(True)
    yield
    AT_SHELL.reset(token)


def read(content, **options):
    content = content.encode() if isinstance(content, str) else content
    return read_table(io.BytesIO(content), **options)


def values(table):
    return {name: [None if pd.isna(x) else x for x in column] for name, column in table.items()}


def workbook(merge=(), **sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    for cells in merge:
        sheet.merge_cells(cells)
    book.save(file)
    return file.getvalue()


def stata(version):
    pd.DataFrame({"a": [1, 2]}).to_stata(file := io.BytesIO(), version=version)
    return file.getvalue()


GERMAN = CLEAN.replace(",", ";").replace(".", ",")
SAVED = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "decimal commas": GERMAN,
    "points for thousands": GERMAN.replace("1200", "1.200").replace("2450000", "2.450.000"),
    "commas for thousands": CLEAN.replace("1200", '"1,200"').replace("2450000", '"2,450,000"'),
    "spaces for thousands": GERMAN.replace("1200", "1\xa0200").replace("2450000", "2 450 000"),
    "money": CLEAN.replace("1200", '"$1,200"').replace("980", "$980").replace("2450", "$2450"),
    "units": CLEAN.replace("00,", "00 kg,").replace("980", "980 kg"),
    "brackets for minus": CLEAN.replace("-0.5", "(0.5)"),
    "minus behind": CLEAN.replace("-0.5", "0.5-"),
    "typographic minus": CLEAN.replace("-", "−"),
    "stated separator": "sep=;\n" + GERMAN,
    "title": "Survey, wave 2\n\n" + CLEAN,
    "padded title": "Survey;;;\nExported by;Accounts;;\n;;;\n" + GERMAN,
    "group names": "body,,place,\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,,\n   \n"),
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "trailing separators below the header": CLEAN.replace("no\n", "no,\n"),
    "stray spaces": CLEAN.replace(",", " , "),
    "letter case": CLEAN.replace("yes", "TRUE").replace("no\n-", "No\n-"),
    "separate accents": CLEAN.replace("ö", "o\u0308"),
    "windows lines": CLEAN.replace("\n", "\r\n"),
    "mac lines": CLEAN.replace("\n", "\r").rstrip(),
    "gzip": gzip.compress(CLEAN.encode()),
    **{name: CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-be", "utf-32")},
    **{mark: CLEAN.replace("\n,", f"\n{mark},") for mark in ("NA", "n/a", "?", "-", "#DIV/0!")},
    "excel": workbook(Data=[["Survey"], [], list(EXPECTED), *zip(*EXPECTED.values(), strict=True)]),
    "two-row header": workbook(
        ["A1:A2", "B1:C1", "D1:D2"],
        Data=[
            ["größe", "Work", None, "smoker"],
            [None, "pay", "city"],
            *zip(*EXPECTED.values(), strict=True),
        ],
    ),
    "parquet": pd.DataFrame(EXPECTED).assign(smoker=["yes", "NO", "no"]).to_parquet(),
}


@pytest.mark.parametrize("content", SAVED.values(), ids=list(SAVED))
def test_a_file_as_people_save_it_reads_as_the_clean_one(content):
    assert values(read(content)) == EXPECTED


def test_paths_open_files_and_standard_input_are_read(tmp_path, monkeypatch):
    path = tmp_path / "table.XLS"  # a name that lies
    path.write_text(CLEAN, encoding="utf-8")
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode("utf-16"))))
    for source in (path, str(path), io.StringIO(CLEAN), "-"):
        assert values(read_table(source)) == EXPECTED


@pytest.mark.parametrize(
    ("content", "message", "options", "column", "expected"),
    [
        ("a;b\n7;x\n1.234;y\n", "'a', row 3.*--decimal", {"decimal": ","}, "a", [7, 1234]),
        ("a\tb\n7\tx\n1,234\ty\n", "'a', row 3.*--decimal", {"decimal": ","}, "a", [7, 1.234]),
        (
            "a,b\n1,x\ntbd,y\n2,y\n",
            "row 3.*--missing 'tbd'",
            {"missing": ["tbd"]},
            "a",
            [1, None, 2],
        ),
        (
            "a,b\n1,x\n3+,y\n2,y\n",
            "--categorical 'a'",
            {"categorical": ["a"]},
            "a",
            ["1", "3+", "2"],
        ),
        ("a,b\nkg,cm\n1,2\n3,4\n", "--skip-rows 2", {"skip_rows": [2]}, "a", [1, 3]),
        ("a,b\n1,x\n2,y,z\n3,x\n", "Row 3 .*--skip-rows 3", {"skip_rows": [3]}, "a", [1, 3]),
        ("1.5,x\n2.5,x\n", "--header-row 0", {"header_row": 0}, "column_1", [1.5, 2.5]),
        ("2023,2024\n5,6\n", "--header-row 1", {"header_row": 1}, "2024", [6]),
        ("a,b\n1,x\noops,y\n2,y\n", "'a' holds numbers", {"ignore": ["A"]}, "b", ["x", "y", "y"]),
    ],
)
def test_an_ambiguous_file_names_the_flag_that_settles_it(
    content, message, options, column, expected
):
    with pytest.raises(InputError, match=message):
        read(content)
    assert values(read(content, **options))[column] == expected


@pytest.mark.parametrize(
    ("content", "message", "expected"),
    [
        ("a,b\nx,1\ny,2\nTotal,3\n", "Row 4 .* total", {"a": ["x", "y"], "b": [1, 2]}),
        ("a,b,c\n1,2,3\nSource: census\n", "Row 3", {"a": [1], "b": [2], "c": [3]}),
        ("a,b,c\n1,2,3\n4,5", "fewer cells.*row 3", {"a": [1, 4], "b": [2, 5], "c": [3, None]}),
        ("a,a\n1,2\n", "'a' comes twice.*'a_2'", {"a": [1], "a_2": [2]}),
        (
            "a,b\nNA,1\nEU,NA\nEU,2\n",
            "'NA' was read as missing.*--categorical 'a'",
            {"a": [None, "EU", "EU"], "b": [1, None, 2]},
        ),
        (
            "город,n\nМосква и область,1\n".encode("cp1251"),
            "read as cp1251.*--encoding",
            {"город": ["Москва и область"], "n": [1]},
        ),
        (
            "a,b\nx,y\n\ufeffa,b\nz,y\n",
            "repeat the header.*row 3",
            {"a": ["x", "z"], "b": ["y"] * 2},
        ),
        (
            workbook(Data=[["a", "b"], [1, 2], ["=B3*2", 3]]),
            "1 formula.* A3.*save it",
            {"a": [1, None], "b": [2, 3]},
        ),
        (
            workbook(["B3:C3"], Data=[["a", "b", "c"], [1, 2, 3], [4, 5]]),
            "Row 3 .*merged across",
            {"a": [1, 4], "b": [2, 5], "c": [3, None]},
        ),
        (workbook(Notes=[["Read me"]], Data=[["a", "b"], [1, 2]]), "--sheet", {"a": [1], "b": [2]}),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_a_doubtful_reading_warns(content, message, expected):
    with pytest.warns(PCFSWarning, match=message):
        table = read(content)
    assert values(table) == expected


@pytest.mark.parametrize(
    ("text", "encoding"),
    [("płeć,n\nx,1\n", "cp1250"), (CLEAN, "cp1252"), ("年齢,n\nx,1\n", "cp932")],
)
def test_a_code_page_is_never_guessed_in_silence(text, encoding):
    with pytest.warns(PCFSWarning, match=r"not Unicode, and was read as (cp|gb)\d+"):
        read(text.encode(encoding))
    assert values(read(text.encode(encoding), encoding=encoding)) == values(read(text))


@pytest.mark.parametrize(
    "words",
    ["año Andalucía España", "região São não", "kön Malmö Umeå", "°C low high", "Größe Köln x"],
)
def test_western_letters_are_read_rightly(words):
    name, *cells = words.split()
    text = f"{name},dose\n" + "".join(f"{cells[k % 2]},{k / 8}\n" for k in range(60))
    with pytest.warns(PCFSWarning, match="not Unicode"):
        assert values(read(text.encode("cp1252"))) == values(read(text))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le"])
@pytest.mark.parametrize("word", ["Ö", "sí", "✓", "€x", "ł", "да", "Москва"])
def test_unicode_is_not_taken_for_a_code_page(word, encoding):
    table = read((f"{word},count\n" + f"{word},1\nother,2\n" * 40).encode(encoding), header_row=1)
    assert table[word][0] == word


@pytest.mark.parametrize("separator", ",;\t ")
@pytest.mark.parametrize("cell", ["one\ntwo; x\nthree; y", "a|b|c", "x, y, z", "'t Hooft"])
def test_marks_inside_quotes_are_no_separators(cell, separator):
    text = f"note{separator}n\n" + f'"{cell}"{separator}1\n' * 60
    if separator == " " and "\n" in cell:
        text = "sep= \n" + text  # Spaces count only if every line has one.
    assert values(read(text)) == {"note": [cell] * 60, "n": [1] * 60}


def test_a_merged_cell_fills_the_rows_that_it_spans():
    rows = [["Doses"], ["site", "n"], ["A", 1], [None, 2], [None, 3], ["B", 4], [], ["C", 5]]
    table = read(workbook(["A1:B1", "A3:A5", "A6:A7", "B6:B7"], Data=rows))
    assert values(table) == {"site": list("AAABC"), "n": [1, 2, 3, 4, 5]}


def test_a_formula_gives_its_stored_value():
    saved, file = (
        zipfile.ZipFile(io.BytesIO(workbook(Data=[["a", "b"], ["=B2*2", 3]]))),
        io.BytesIO(),
    )
    with zipfile.ZipFile(file, "w") as computed:
        for name in saved.namelist():
            computed.writestr(name, re.sub(rb"<v ?/>|<v></v>", b"<v>6</v>", saved.read(name)))
    assert values(read(file.getvalue())) == {"a": [6], "b": [3]}


def column(cells):
    return "x;n\n" + "".join(f"{cell};{k}\n" for k, cell in enumerate(cells))


@pytest.mark.parametrize(
    ("cells", "example"),
    [
        (["$100", "¥15000", "$200", "¥30000"] * 10, "'¥15000'"),
        (["12 kg", "900 g", "14 kg", "800 g"] * 10, "'900 g'"),
        ([f"{k / 4}" if k % 9 == 0 else "not found" for k in range(200)], "'not found'"),
        (["1", "2", "3", "many"] * 10, "'many'"),
        (["007", *map(str, range(50))], "'999'"),
    ],
)
def test_a_column_that_is_not_wholly_numbers_in_one_unit_is_named(cells, example):
    with pytest.warns(PCFSWarning, match=f"Column 'x'.*{example}"):
        read(column(cells))
    assert read(column(cells), categorical=["x"])["x"].tolist() == cells


@pytest.mark.parametrize(
    "cells",
    [
        ["Q1", "Q2", "Q3"],
        ["<30", ">30", "NO"],
        ["18-24", "25-34", "65+"],
        ["<=50K", ">50K"],
        ["01234", "98765", "55555"],
    ],
)
def test_categories_with_digits_raise_no_doubt(cells):
    assert read(column(cells * 9))["x"].tolist() == cells * 9


def test_a_fault_of_many_columns_is_told_for_a_few():
    rows = [[f"c{k}" for k in range(40)], *([cell] * 40 for cell in ("<1", "<2", "3"))]
    with pytest.warns(PCFSWarning) as caught:
        read("\n".join(map(",".join, rows)))
    assert len(caught) == 6 and re.search("35 more.*'c5'.*'c39'", str(caught[-1].message))


@pytest.mark.parametrize("name", ["None", "NA", "-"])
def test_a_category_that_looks_missing_is_kept_and_noted(name):
    content = f"kind,n\n{name},1\nother,\n{name},3\n"
    table = read(content)
    assert table["kind"].tolist() == [name, "other", name]
    assert f"{name!r} is kept as a category" in table.attrs["notes"]
    assert read(content, missing=[name])["kind"].isna().sum() == 2


def test_codes_stay_as_written():
    table = read("zip,card\n01234,12345678901234567890\n98765,12345678901234567891\n")
    assert table["zip"].tolist() == ["01234", "98765"] and table["card"].nunique() == 2


def test_a_header_with_gaps_is_still_the_header():
    assert list(read(",a,b\n0,1.5,x\n1,2.5,y\n")) == ["column_1", "a", "b"]
    assert list(read("a,,b\n0,1.5,x\n1,2.5,y\n")) == ["a", "column_2", "b"]
    assert list(read("0,1,2\n5,6,7\n")) == ["0", "1", "2"]


def test_parquet_types_survive():
    table = pd.DataFrame(
        {
            "price": [Decimal("1.50"), Decimal("2.25")],
            "flag": [True, None],
            "tags": [["a"], ["b", "c"]],
            "level": pd.Categorical(["low", "high"]),
        },
        index=[7, 3],
    )
    assert values(read(table.to_parquet())) == {
        "price": [1.5, 2.25],
        "flag": [True, None],
        "tags": ["['a']", "['b', 'c']"],
        "level": ["low", "high"],
    }


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (b"", {}, "empty"),
        (",,\n,,\n", {}, "only empty cells"),
        ("a,b\n", {}, "no rows"),
        ('a,b\n1,"x\n2,y\n', {}, "Row 2 opens a quote"),
        ('{"a": [1, 2]}', {}, "JSON"),
        (bytes(range(256)) * 4, {}, "not a table"),
        (b"\xd0\xcf\x11\xe0" + bytes(99), {}, "not a readable .* workbook"),
        (stata(114), {}, "a Stata file"),
        (stata(118), {}, "a Stata file"),
        (b"$FL2@(#) IBM SPSS STATISTICS" + bytes(99), {}, "an SPSS file"),
        (SAVED["excel"][:-200], {}, "not a readable .xlsx"),
        (SAVED["parquet"][:-20], {}, "Parquet file is damaged"),
        (SAVED["gzip"][:-9], {}, "gzip file is damaged"),
        (SAVED["excel"], {"sheet": "Date"}, "no sheet 'Date'.*'Data'"),
        (CLEAN, {"encoding": "klingon"}, "Unknown --encoding"),
        (CLEAN, {"encoding": "ascii"}, "not ascii"),
        (CLEAN, {"separator": "::"}, "one character"),
        (CLEAN, {"decimal": "comma"}, "--decimal must be"),
        (CLEAN, {"header_row": 9}, "Row 9 is empty"),
        (CLEAN, {"ignore": ["smokr"]}, "Did you mean 'smoker'"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_an_unreadable_file_gets_a_message(content, options, message):
    with pytest.raises(InputError, match=message):
        read(content, **options)


def test_files_past_the_limits_are_refused(tmp_path, monkeypatch):
    huge = tmp_path / "huge.csv"
    with huge.open("wb") as file:
        file.truncate(_sources.MAX_BYTES + 1)  # a hole, which takes no disk
    with pytest.raises(InputError, match="larger than 2 GiB"):
        read_table(huge)
    with pytest.raises(InputError, match="100,001 columns"):
        read(",".join(["a"] * 100_001))
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save(huge)
    with pytest.raises(InputError, match="limit"):
        read_table(huge)
    monkeypatch.setattr(_sources, "MAX_CELLS", 1000)
    with pytest.raises(InputError, match="1,000 cells"):
        read("a,b\n" + "1,2\n" * 501)
    monkeypatch.setattr(_sources, "MAX_BYTES", 10_000)
    with pytest.raises(InputError, match="larger than"):
        read(gzip.compress(b"1,2\n" * 5000))


def test_rows_without_a_label_are_dropped_and_counted():
    with pytest.warns(PCFSWarning, match="Dropped 2 of 4 rows"):
        X, y = split_target(read("x,Grade\n1,3\n2,\n3,n/a\n4,5\n"), "grade")
    assert X["x"].to_dict() == {0: 1, 3: 4} and y.tolist() == [3, 5] and y.dtype == np.int64


@pytest.mark.parametrize(
    "cells",
    [
        [f"{10 + k / 4}" if k % 2 else "<10" for k in range(200)],
        [f"{3000 + k / 4}" if k % 2 else "<3000" for k in range(200)],
        ["51%", "0.9", "25%", "0.25"] * 10,
    ],
)
def test_amounts_that_cannot_be_read_rightly_are_refused(cells):
    with pytest.raises(InputError, match="Column 'x'"):
        read(column(cells))
    assert read(column(cells), categorical=["x"])["x"].tolist() == cells


def test_a_currency_code_is_a_unit_and_genotypes_keep_their_case():
    assert read(column(["EUR 3595.20", "EUR 12.50"]))["x"].tolist() == [3595.2, 12.5]
    with pytest.warns(PCFSWarning, match="read as different categories"):
        assert read(column(["Aa", "AA"] * 6))["x"].tolist() == ["Aa", "AA"] * 6


def test_a_label_that_looks_missing_is_dropped_or_named():
    content = column(["sick", "NA", "well", "None"])
    with pytest.warns(PCFSWarning) as caught:
        _, y = split_target(read(content), "x")
    assert y.tolist() == ["sick", "well", "None"]
    assert re.search("'NA' was read as missing.*--missing 'None'", str([x.message for x in caught]))
    assert split_target(read(content, categorical=["x"]), "x")[1].nunique() == 4


def test_dates_text_and_identifiers_are_recognised():
    rng, days = np.random.default_rng(0), pd.date_range("2024-01-01", periods=300, freq="37h")
    formats = ["%Y-%m-%d", "%d.%m.%Y", "%m/%d/%y %I:%M %p", "%d %b %Y", "%B %d, %Y", "%Y%m%d"]
    kinds = {
        "date": {
            **{pattern: days.strftime(pattern) for pattern in formats},
            "order_date": 45_000 + rng.integers(900, size=300),
        },
        "identifier": {
            "row": range(300),
            "code": [f"A-{k}" for k in range(300)],
            "patient_id": np.arange(300) // 3,
        },
        "text": {"remark": [f"rang again after {k % 90} days to ask" for k in range(300)]},
        "categorical": {"store_id": rng.choice(list("ABCD"), 300), "month": days.strftime("%B")},
        "continuous": {"pay": 30_000 + rng.choice(30_000, 300, replace=False)},
    }
    table = pd.DataFrame({name: column for each in kinds.values() for name, column in each.items()})
    described = describe_columns(read(table.to_csv(index=False)))["kind"]
    assert described.to_dict() == {name: kind for kind, each in kinds.items() for name in each}


def test_amounts_left_as_text_are_not_taken_for_dates():
    amounts = pd.DataFrame({"fee": [f"USD {1000 + 37.13 * k:.2f}" for k in range(40)]})
    assert describe_columns(amounts)["kind"]["fee"] == "identifier"


@st.composite
def tables(draw):
    """Columns of values. One holds a half, so that the decimal mark is never in doubt."""
    n = draw(st.integers(2, 8))
    words = st.text('abé ,;"\n', max_size=5).map(lambda text: f"w{text}z")
    kinds = [st.integers(-(10**9), 10**9), st.integers(-(10**8), 10**8).map(lambda k: k / 1000)]
    kinds += [st.booleans(), words]
    columns = {"anchor": [k + 0.5 for k in range(n)], "key": [f"k{k}" for k in range(n)]}
    for k, kind in enumerate(draw(st.lists(st.sampled_from(kinds), min_size=1, max_size=4))):
        columns[f"c{k}"] = draw(st.lists(kind | st.none(), min_size=n, max_size=n))
    return columns


@settings(max_examples=150)
@given(
    columns=tables(),
    separator=st.sampled_from(",;\t|"),
    marks=st.sampled_from([".", ",", ".,", ",.", ", ", ".'"]),  # the decimal, then the thousands
    words=st.sampled_from([("no", "yes"), ("FALSE", "TRUE"), ("No", "true")]),
    missing=st.sampled_from(["", "?", "N/A", "NULL", "NaN"]),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    title=st.booleans(),
    padding=st.integers(0, 2),
)
def test_any_table_survives_any_way_of_saving_it(
    columns, separator, marks, words, missing, line_end, encoding, title, padding
):
    def cell(value):
        if isinstance(value, bool):
            return words[value]
        if isinstance(value, int | float):
            return f"{value:,}".translate({ord("."): marks[0], ord(","): marks[1:]})
        return missing if value is None else value

    text = io.StringIO()
    rows = [list(columns), *zip(*(map(cell, each) for each in columns.values()), strict=True)]
    rows = [["Quarterly figures"], []] * title + [[*row, *[""] * padding] for row in rows]
    csv.writer(text, delimiter=separator, lineterminator="\n").writerows(rows)
    saved = text.getvalue().replace("\n", line_end).encode(encoding)
    table = read(saved, encoding=encoding if encoding == "cp1252" else None)
    assert values(table) == columns


@settings(max_examples=200)
@given(st.binary(max_size=60) | st.text('a1.,;"\n \t-e\0é%(', max_size=40).map(str.encode))
def test_any_bytes_give_a_table_or_a_message(content):
    with warnings.catch_warnings(action="ignore"):
        try:
            table = read(content)
        except InputError as error:
            assert str(error)
        else:
            assert len(table) and table.columns.is_unique
