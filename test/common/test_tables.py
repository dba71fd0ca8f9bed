"""Text tables give the clean file's numbers however they were saved, or say what is wrong."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from reckoning_common.errors import ReckoningError
from reckoning_common.tables import open_table

VALUES = [[0.01, -1.5, 1234.5], [0.02, 2.0, 0.25], [0.03, 3e-5, -7.0]]


def table(tmp_path, text):
    path = tmp_path / "log.csv"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return open_table(path)


@given(
    dialect=st.sampled_from([",.", ";.", ";,", "\t.", "\t,", " .", " ,", "|."]),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    mark=st.sampled_from(["", "\ufeff"]),
    title=st.sampled_from([[], ["Drive 7"], ["# logged 2024-01-31", ""]]),
    quote=st.sampled_from(["", '"']),
    trailing=st.booleans(),
    empty_rows=st.booleans(),
)
def test_every_dialect_gives_the_same_table(
    tmp_path, dialect, line_end, mark, title, quote, trailing, empty_rows
):
    separator, decimal = dialect
    cells = [["Time", "X", "Y"], *([str(v).replace(".", decimal) for v in row] for row in VALUES)]
    lines = [separator.join(quote + c + quote for c in row) + separator * trailing for row in cells]
    if empty_rows:
        lines[2:2] = ["", separator * 2]
    read = table(tmp_path, mark + line_end.join([*title, *lines]))
    assert read.names == ("Time", "X", "Y")
    np.testing.assert_array_equal(read.numbers(), VALUES)


@pytest.mark.parametrize(
    "text",
    [
        't,x\n0.5,"1,234.5"\n1.5,2.5\n',
        "t;x\n0,5;1.234,5\n1,5;2,5\n",
        "t;x\n0,5;1\u00a0234,5\n1,5;2,5\n",
        't,x\n"0,5","1234,5"\n"1,5","2,5"\n',
        "t,x,unused\n0.5,1234.5,\n1.5,2.5,\n",
    ],
)
def test_grouped_digits_and_unused_columns(tmp_path, text):
    np.testing.assert_array_equal(
        table(tmp_path, text).numbers([0, 1]), [[0.5, 1234.5], [1.5, 2.5]]
    )


def test_short_rows_lines_of_text_and_a_cut_last_line_are_missing_values(tmp_path):
    read = table(tmp_path, "t,x,y\n1,2,3\n2,4\nA message was lost!!!\nt,x,y\n3,5,6\n4,7,1e-")
    lacking = [[2, 4, np.nan], [np.nan] * 3, [np.nan] * 3]
    np.testing.assert_array_equal(read.numbers(), [[1, 2, 3], *lacking, [3, 5, 6], [4, 7, np.nan]])


def test_a_fault_beyond_the_first_block_has_its_own_line(tmp_path):
    with pytest.raises(ReckoningError, match="line 80002: 'x' is not a number"):
        table(tmp_path, "t,v\n" + "1,2\n\n" * 40_000 + "3,x\n4,5\n").numbers()


def test_units_row_text_columns_and_missing_values(tmp_path):
    read = table(tmp_path, "t,x,y,note\ns,m,m,\n1,2,3,a\n2,n/a,,b\n3,4,5,c\n")
    assert read.names == ("t [s]", "x [m]", "y [m]", "note")
    np.testing.assert_array_equal(read.numbers([1, 2]), [[2, 3], [np.nan, np.nan], [4, 5]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no rows of numbers"),
        ("t,x\n", "no rows of numbers"),
        ("t,x\n1,2\n".encode("utf-16"), "not UTF-8"),
        ('1,2,3\n4,"5,6\n7,8,9', "line 2: a quote is not closed"),
        ("1,2,3\n4,5,6\n7,8,9,10", "line 3: more than the 3 columns"),
        ("1,2,3\n#DIV/0!,5,6\n7,8,9", "line 2: '#DIV/0!'"),
        ("0,5;1,5\n1,5;1.234\n", "line 2: '1.234' is not a number with this file's decimal mark"),
    ],
)
def test_what_cannot_be_read_is_named(tmp_path, text, message):
    with pytest.raises(ReckoningError, match=message):
        table(tmp_path, text).numbers()


@given(st.text(alphabet='0123456789.,;\t |"#e-\nx', max_size=60))
def test_no_text_crashes_the_reader(tmp_path, text):
    try:
        read = table(tmp_path, text)
        assert read.numbers().shape[1] == read.width
    except ReckoningError as error:
        assert "log.csv" in str(error)
