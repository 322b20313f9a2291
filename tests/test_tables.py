"""The reader of users' text tables."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from emupost import EmupostError
from emupost.tables.text import MAX_BYTES, read_table

NUMBERS = st.floats(allow_nan=False, allow_infinity=False)


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "table.csv").write_bytes(text.encode() if isinstance(text, str) else text)
        return read_table(tmp_path / "table.csv")

    return read


@given(
    rows=st.lists(st.tuples(NUMBERS, NUMBERS, NUMBERS), min_size=1, max_size=5),
    style=st.sampled_from([(",", "."), (", ", "."), (";", ","), (";", "."), ("\t", "."), ("\t", ","), ("  ", ".")]),
    above=st.sampled_from(["", "\ufeff", "# made in 2019, by hand\n", "Band powers, second season\n\n"]),
    header=st.sampled_from([None, ("", "K", "z", "Power"), ("# ", "k", "z", "power"), ("", '"k"', '"z"', '"power"')]),
    between=st.sampled_from(["\n", "\r\n", "\n\n", "\n# note\n"]),
    trailing=st.booleans(),
)
def test_any_way_of_saving_gives_the_same_numbers(tmp_path_factory, rows, style, above, header, between, trailing):
    separator, decimal = style
    lines = [separator.join(map(repr, row)).replace(".", decimal) + separator * trailing for row in rows]
    top = [header[0] + separator.join(header[1:]) + separator * trailing] if header else []
    path = tmp_path_factory.mktemp("table") / "table.csv"
    path.write_bytes((above + between.join(top + lines)).encode())
    table = read_table(path)
    columns = [table.column(key) for key in (["k", "z", "power"] if header else [0, 1, 2])]
    np.testing.assert_array_equal(np.column_stack(columns), rows)


@pytest.mark.parametrize(
    "text",
    [
        "#\tk\tpower\tsigma\n1\t2\t3\t\n",
        "HERA band powers\n# k power sigma\n# by my pipeline\n1 2 3\n",
        "k,power,sigma\n1/Mpc,mK^2,mK^2\n1,2,3\n",
    ],
)
def test_the_header_is_found_among_other_lines(tmp_path, text):
    (tmp_path / "table.txt").write_text(text)
    table = read_table(tmp_path / "table.txt", ["k", "power"])
    assert [table.column(name).item() for name in ("k", "power", "sigma")] == [1, 2, 3]


def test_unmeasured_cells_are_gaps(read):
    table = read("k,power,sigma\n1,2,\n2,,inf\n,,\n3,NaN,4\n")
    np.testing.assert_array_equal(table.column("sigma", gaps=True), [np.nan, np.inf, 4])
    np.testing.assert_array_equal(table.column("power", gaps=True), [2, np.nan, np.nan])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("k,power\n\n1,2\n2,abc\n", "line 4: 'abc' in column power is not a number"),
        ("k,power\n1,2\n2,\n", "line 3: column power needs a finite number"),
        ("k,power\n1,2\n2\n", "line 3: expected 2 values, found 1"),
        ("k power sigma\n1 2 3\n2 4\n", "line 3: expected 3 values, found 2"),
        ("k,power\n0,1,2,5\n", "line 2: expected 2 values, found more"),
        ("k,power\n1,2\n# note\n0,1,2,5\n", "line 4: found 4 values"),
        ("k;power\n0.5;1,234\n", "Use one decimal mark"),
        ("k,power\n0.1x,2.5y\n1,2\n", "line 2: "),
        ("k,power\n0.1,n/k\n1,2\n", "line 2: "),
        ("k,power,Power \n1,2,3\n".replace("power,", "POWER,"), "2 columns called 'power'"),
        ("k,powr\n1,2\n", "no column 'power'. Did you mean 'powr'"),
        ("k,power\n", "no rows of numbers"),
        ("k,power\n1,2\n".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_bad_file_gets_a_message_with_the_line(read, text, message):
    with pytest.raises(EmupostError, match=message) as error:
        read(text).column("power")
    assert "table.csv" in str(error.value)


def test_a_huge_file_is_refused_unread(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(MAX_BYTES + 1)
    with pytest.raises(EmupostError, match="over the limit"):
        read_table(tmp_path / "huge.csv")
