import csv
import io

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stackweights.core.errors import InputError, LimitError
from stackweights.core.limits import Limits
from stackweights.files import read_table

NAN = float("nan")


def table_of(text, limits=None, **options):
    content = text if isinstance(text, bytes) else text.encode()
    return read_table(("t.csv", content), limits or Limits(), **options)


def columns_of(text, **options):
    return {column.name: column.values().tolist() for column in table_of(text, **options).columns}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("0.1,0.9\n0.3,0.7\n", {"0": [0.1, 0.3], "1": [0.9, 0.7]}),
        ("0,1\n0.5,0.5\n0.25,0.75\n", {"0": [0.5, 0.25], "1": [0.5, 0.75]}),
        ("0.0,1.0\n0.5,0.5\n", {"0": [0, 0.5], "1": [1, 0.5]}),
        ("1,0\n2,1\n3,1\n", {"0": [1, 2, 3], "1": [0, 1, 1]}),
        ("1,0\n2,0.5\n3,0.25\n", {"0": [1, 2, 3], "1": [0, 0.5, 0.25]}),
        (",0\n0,1\n1,0\n2,1\n", {"": [0, 1, 2], "0": [1, 0, 1]}),
        ("5.1,setosa\n4.9,virginica\n", {"0": [5.1, 4.9], "1": ["setosa", "virginica"]}),
        ("cat\ndog\ncat\n", {"0": ["cat", "dog", "cat"]}),
        ("kind\nclass 1\nclass 2\nclass 1\n", {"kind": ["class 1", "class 2", "class 1"]}),
        ("Answers\n\nlabel\ncat\ndog\ndog\n", {"label": ["cat", "dog", "dog"]}),
        ("id,y\na,label\nb,target\nc,y\n", {"id": [*"abc"], "y": ["label", "target", "y"]}),
        ("id,p\n7,0.5\n", {"id": [7], "p": [0.5]}),
        ("p\n0,93\n1\n0,125\n", {"p": [0.93, 1, 0.125]}),
        ("# rf svm\n0.1 0.2\n0.3   0.4\n", {"rf": [0.1, 0.3], "svm": [0.2, 0.4]}),
        ("#,p\n1,0.5\n2,0.25\n", {"#": [1, 2], "p": [0.5, 0.25]}),
        ("a,b\n(kg),(m)\n1.5,2\n2.5,3\n", {"a": [1.5, 2.5], "b": [2, 3]}),
        ("a,b\n1,0.5,\n2,0.25,\n3,1,\n", {"a": [1, 2, 3], "b": [0.5, 0.25, 1]}),
        (
            "a,b,c\n1,0.5\n2,0.25,x\n3,1,y\n",
            {"a": [1, 2, 3], "b": [0.5, 0.25, 1], "c": [None, "x", "y"]},
        ),
        (
            "id,tags,p\n1,a|b,0.5\n2,c|d,0.25\n",
            {"id": [1, 2], "tags": ["a|b", "c|d"], "p": [0.5, 0.25]},
        ),
        ('a,b\n"x\ny",0.5\n"say ""z""",1\n', {"a": ["x\ny", 'say "z"'], "b": [0.5, 1]}),
        ("a,b\n'=1+1,0.5\n'tis,1\n", {"a": ["=1+1", "'tis"], "b": [0.5, 1]}),
        ("a,b\nNA,NA\nUS,0.5\nUS,1\n\x1a", {"a": ["NA", "US", "US"], "b": [NAN, 0.5, 1]}),
        (
            "@relation r\n@attribute 'a b' real\n@attribute c {x,'y, z'}\n@data\n"
            "% note\n?, 'y, z'\n1.5,x\n",
            {"a b": [NAN, 1.5], "c": ["y, z", "x"]},
        ),
    ],
)
def test_layouts(text, expected):
    np.testing.assert_equal(columns_of(text), expected)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,234.5", "12"], [1234.5, 12]),
        (["1.234,5", "1.234"], [1234.5, 1234]),
        (["1,234", "0,5"], [1.234, 0.5]),
        (["1,234", "0.5"], [1234, 0.5]),
        (["1.234", "2.500"], [1.234, 2.5]),
        (["1 234,5", "1'234.5"], [1234.5, 1234.5]),
        (["−0.5", "(0.5)", "0.5-", "+.5"], [-0.5, -0.5, -0.5, 0.5]),
        (["12.5%", "7 %"], [0.125, 0.07]),
        (["$1,200.50", "3.5 €"], [1200.5, 3.5]),
        (["1,5E-03", "-Inf"], [0.0015, -np.inf]),
        (["０．５", "#N/A", "0.25"], [0.5, NAN, 0.25]),
    ],
)
def test_spellings_of_numbers(cells, expected):
    rows = "".join(f"r{i}\t{cell}\n" for i, cell in enumerate(cells))
    np.testing.assert_allclose(columns_of(f"id\tx\n{rows}")["x"], expected)


def test_an_ambiguous_comma_asks_for_the_decimal_mark():
    text = "id\tx\na\t1,234\nb\t5,678\n"
    table = table_of(text)
    with pytest.raises(InputError, match=r"'1,234' in data row 1.*'decimal'"):
        table.numbers_of(table.column("x"))
    assert columns_of(text, decimal=",")["x"] == [1.234, 5.678]
    assert columns_of(text, decimal=".")["x"] == [1234, 5678]


@pytest.mark.parametrize("last", ["Total,0.75", "Exported on 3 March"])
def test_a_footer_is_skipped_with_a_warning(last):
    table = table_of(f"id,p\n1,0.5\n2,0.25\n{last}\n")
    assert table.column("p").numbers.tolist() == [0.5, 0.25]
    assert last[:5] in table.warnings[0].message


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "is empty"),
        ("\n \n", "has no rows"),
        ("id,p\n", "a header but no rows"),
        ("id,p\n1,0.5\n2,0,5\n3,0.5\n4,0.5\n", "3 fields on line 3"),
        ('p,y\n0.5,a\n0.5,"b\n0.5,c\n', "unclosed quote or a huge field on line 3"),
        ('{"scores": [[0.5]]}', "JSON"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "is a picture, not a table"),
        (b"\x7fELF\2\1\1\0\0\0", "neither text"),
        (b"\xff\xfei\0d\0\n\0001", "'encoding'"),
        ("@relation r\n@attribute a real\n@data\n{0 1}\n", "sparse"),
        ("a," * 60_000, "60,001 columns"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_broken_files_name_the_cause(text, words):
    with pytest.raises(InputError) as caught:
        table_of(text)
    assert words in caught.value.message


@pytest.mark.parametrize(
    ("line", "value"), [("é,0.5", 0.5), ('x,"0,25"', 0.25), ("x, n/a", NAN), ('"x\ny",1', 1)]
)
def test_a_surprise_after_the_sampled_lines_is_read_right(line, value):
    rows = "".join(f"{i:07d},0.{i:06d}\n" for i in range(8_000))
    table = table_of(f"id,p\n{rows}{line}\n".encode("cp1252"))
    assert table.column("id").texts()[::8_000] == ["0000000", next(csv.reader([line]))[0]]
    np.testing.assert_equal(table.column("p").numbers[-2:], [0.007999, value])


def test_another_encoding_can_be_named():
    text = "id,класс\n1,кот\n2,пёс\n"
    assert columns_of(text.encode("cp1251"), encoding="cp1251")["класс"] == ["кот", "пёс"]
    assert columns_of(text.encode("utf-16"), encoding="cp1251")["класс"] == ["кот", "пёс"]


@pytest.mark.parametrize(
    ("encoding", "word"),
    [
        ("cp1251", "спам"),
        ("koi8_r", "нет"),
        ("cp1253", "ναι"),
        ("shift_jis", "正常"),
        ("gbk", "正常"),
        ("gbk", "是"),
        ("shift_jis", "犬"),
        ("cp1255", "לא"),
    ],
)
def test_another_alphabet_is_not_garbled_in_silence(encoding, word):
    content = f"id,y\n1,{word}\n2,{word}\n".encode(encoding)
    with pytest.raises(InputError, match="with 'encoding'"):
        table_of(content)
    assert columns_of(content, encoding=encoding)["y"] == [word, word]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16-le"])
@pytest.mark.parametrize("heading", ["BMI", "ID3"])  # how bitmaps and MP3 files start
@pytest.mark.parametrize("word", ["é", "größe", "süß", "€5", "½", "Þórðar", "décidée"])
def test_one_accent_in_the_last_bytes_is_read_right(word, heading, encoding):
    columns = columns_of(f"{heading},y\n0.5,a\n0.25,{word}".encode(encoding))
    assert columns == {heading: [0.5, 0.25], "y": ["a", word]}


@pytest.mark.parametrize("row", ["1,2,3,4\n", ",,,\n", "1\n"])
def test_too_many_cells_are_refused(row):
    text = "a,b,c,d\n" + "1.5,2.5,3.5,4.5\n" * 200 + row * 5_000
    with pytest.raises(LimitError, match="STACKWEIGHTS_MAX_CELLS"):
        table_of(text, Limits(cells=10_000))


WORDS = st.text('abcé ,;|\t"\n#', min_size=1, max_size=8).map("w{}w".format)
FRACTIONS = st.floats(-1e9, 1e9)


@settings(max_examples=80)
@given(
    rows=st.lists(st.tuples(WORDS, FRACTIONS, FRACTIONS), min_size=1, max_size=12),
    delimiter=st.sampled_from(",;\t|"),
    mark=st.sampled_from(".,"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    title=st.sampled_from(["", "Results\r\n", "Results, all\r\n\r\n"]),
)
def test_what_is_written_is_read_back(rows, delimiter, mark, encoding, quoting, title):
    buffer = io.StringIO()
    writer = csv.writer(buffer, delimiter=delimiter, quoting=quoting)
    writer.writerow(["name", "rf", "svm"])
    writer.writerows(
        [word, *(f"{x:.17e}".replace(".", mark) for x in pair)] for word, *pair in rows
    )
    columns = columns_of((title + buffer.getvalue()).encode(encoding))
    assert list(columns) == ["name", "rf", "svm"]
    assert list(zip(*columns.values(), strict=True)) == rows
