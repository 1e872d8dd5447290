"""Tables, subject spellings, number bins and the CelebA attribute file."""

import csv
import io

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from dranmodel.errors import DranError
from stages.sources.bins import get_bin_name
from stages.sources.celebamask_hq_columns import read_integer_column
from stages.sources.identifiers import get_identifier_key, unify_spellings
from stages.sources.people import photos_of
from stages.sources.table import read_columns

pytestmark = pytest.mark.unit
TABLE = {"file": "table.csv", "photo": "file", "subject": "who", "domain": "mood"}


@pytest.fixture
def read_table(list_records, tmp_path):
    def read(rows, **dataset_settings):
        (tmp_path / "raw").mkdir(exist_ok=True)
        (tmp_path / "raw/table.csv").write_text("\r\n".join(["file,who,mood", *rows]), encoding="utf-8")
        names = dict.fromkeys(row.partition(",")[0] for row in rows)
        return list(list_records(names, table=TABLE, **dataset_settings).values())

    return read


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (["1.jpg,Tom,sad", "2.jpg,Berg, Anna,happy"], r"line 3 of .*table.csv has more cells than the header"),
        (["1.jpg,Berg, Anna,happy"], "line 2 .* more cells"),
        (["1.jpg,Tom,sad", "2.jpg,Berg, Anna,"], "line 3 .* more cells"),
        (['1.jpg,Tom,"sad', "2.jpg,Li,happy"], "line 2 .* close its quotation mark"),
        (["1.jpg,1.23457E+11,sad"], "line 2 .* lost its digits"),
    ],
)
def test_malformed_row_is_rejected(read_table, rows, message):
    with pytest.raises(DranError, match=message):
        read_table(rows)


def test_quoted_separator_and_uniform_trailing_separator_are_read(read_table):
    records = read_table(['1.jpg,"Berg, Anna",happy,', "2.jpg,Tom,sad,"])
    assert [(record.subject, record.domain) for record in records] == [("berg, anna", "happy"), ("tom", "sad")]


@pytest.mark.parametrize("cell", ["NA", "#N/A", "n/a", "NaN", "NULL", "<NA>", "#VALUE!", "#DIV/0!", "-", "?", "\xa0"])
def test_missing_value_is_an_empty_cell(read_table, cell):
    records = read_table([f"1.jpg,{cell},happy", f"2.jpg,anna,{cell}"])
    assert [record.fault.partition(" in ")[0] for record in records] == ["has no subject", "has no domain"]


def test_names_that_resemble_missing_values_are_kept(read_table):
    records = read_table(["1.jpg,Na,none", "2.jpg,Nan,none"])
    assert [(r.subject, r.domain, r.fault) for r in records] == [("na", "none", None), ("nan", "none", None)]


@pytest.mark.parametrize(
    ("spellings", "expected"),
    [
        (["Anna Berg", "Anna\xa0Berg", "Anna  Berg", "ANNA BERG\u200b"], "anna berg"),
        (["031", "31", "31.0"], "031"),
        (["f1", "F01"], "f01"),
    ],
)
def test_spellings_of_one_person_are_one_subject(read_table, spellings, expected):
    records = read_table([*(f"a{index}.jpg,{name},happy" for index, name in enumerate(spellings)), "b.jpg,310,sad"])
    assert [record.subject for record in records] == [expected] * len(spellings) + ["310"]
    for name in spellings:
        assert len(photos_of([name], records)) == len(spellings)


def test_subjects_from_file_names_are_unified_too(list_records):
    records = list_records(["f01_a.jpg", "f1_b.jpg", "f10_a.jpg"], pattern="{subject}_*")
    assert {source: record.subject for source, record in records.items()} == {
        "f01_a.jpg": "f01",
        "f1_b.jpg": "f01",
        "f10_a.jpg": "f10",
    }


@given(st.lists(st.text("01a.", min_size=1, max_size=4)))
def test_unified_spelling_is_an_equivalent_one_that_occurs(identifiers):
    unified = unify_spellings(identifiers)
    assert unified == unify_spellings(reversed(identifiers))
    assert set(unified.values()) <= set(identifiers)
    assert len(set(unified.values())) == len(set(map(get_identifier_key, identifiers)))
    assert all(get_identifier_key(old) == get_identifier_key(new) for old, new in unified.items())


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.lists(st.text('ab,;"|', min_size=1, max_size=5), min_size=2, max_size=2), max_size=5),
    st.sampled_from(",;\t|"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_table_round_trips_in_any_dialect(tmp_path, rows, separator, encoding):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([["file", "who"], *rows])
    (tmp_path / "table.csv").write_bytes(text.getvalue().encode(encoding))
    assert [cells for _, cells in read_columns(tmp_path / "table.csv", ["file", "who"])] == rows


def test_bins_turn_a_number_in_the_file_name_into_domains(list_records):
    names = [f"{age}_0_1.jpg.chip.jpg" for age in (10, 11, 20, 21, 116, "old")]
    records = list_records(names, pattern="{domain}_*", bins=[11, 21, 51])
    assert "needs a number" in records.pop(names[-1]).fault
    assert {source.partition("_")[0]: record.domain for source, record in records.items()} == {
        "11": "11-20",
        "20": "11-20",
        "21": "21-50",
        "116": "51+",
    }


def test_bins_read_a_table_column_and_do_not_guess_at_thousands(read_table):
    records = read_table(["1.jpg,a,20.9", '2.jpg,b,"21,5"', "3.jpg,c,2.3E+01", '4.jpg,d,"1,234"'], bins=[0, 21])
    assert [record.domain for record in records[:3]] == ["0-20", "21+", "21+"]
    assert "needs a number" in records[3].fault


@pytest.mark.parametrize("invalid", [{"bins": [21, 11]}, {"bins": [11, 11]}, {"bins": [11], "layout": "mt"}])
def test_invalid_bins_are_rejected(create_dataset, invalid):
    with pytest.raises(ValidationError, match="bins"):
        create_dataset([], **invalid)


@given(st.integers(0, 60), st.sets(st.integers(0, 50), min_size=1))
def test_bin_contains_its_value(value, lower_bounds):
    name = get_bin_name(value, sorted(lower_bounds))
    assert (name is None) == (value < min(lower_bounds))
    if name is not None:
        limits = name.replace("+", "-99").split("-")
        assert int(limits[0]) <= value <= int(limits[-1])


@pytest.mark.parametrize(
    "text",
    [
        "2\nBald Male\n0.jpg  1 -1\n1.jpg  -1 1\n",
        "2,,\r\nBald,Male,\r\n0.jpg,1,-1\r\n1.jpg,-1,1\r\n",
        'Male or not\n"image_id";"Bald";"Male"\n"0.jpg";1;-1.0\n"1.jpg";-1;1.0\n',
        "Male\tfile\tBald\n-1\t0.jpg\t1\n1\t1.jpg\t-1\n",
    ],
)
def test_attribute_file_reads_the_same_however_it_was_saved(tmp_path, text):
    (tmp_path / "attributes.txt").write_text(text, encoding="utf-16")
    assert read_integer_column(tmp_path / "attributes.txt", "Male", (-1, 1)) == {0: -1, 1: 1}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("file,Male,Bald\n0.jpg,1,-1,1\n", "line 2 .* does not fit its header"),
        ("Male Big Nose\n0.jpg 1 -1\n", "line 2 .* does not fit its header"),
        ("Bald,Male\n0.jpg,,1\n", "line 2 .* does not fit its header"),
        ("Male\n0.jpg 23\n", "line 2 .* has 23 for 'Male'"),
        ("Male\n0.jpg 1\n0.jpg -1\n", "line 3 .* contradicts"),
    ],
)
def test_ambiguous_attribute_file_is_rejected(tmp_path, text, message):
    (tmp_path / "attributes.txt").write_text(text)
    with pytest.raises(DranError, match=message):
        read_integer_column(tmp_path / "attributes.txt", "Male", (-1, 1))
