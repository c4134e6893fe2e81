"""CSV files of numbers, as spreadsheets, pandas and loggers write them."""

import contextlib
import tracemalloc

import numpy as np
import pytest

from edge_pad import EdgePadError
from edge_pad._datasets import open_samples
from edge_pad._format import Input

X = [[0.5, 1.5, 2.5], [3.5, 4.5, 5.5], [6.5, 7.5, 8.5]]
ROWS = ["0.5,1.5,2.5", "3.5,4.5,5.5", "6.5,7.5,8.5"]


def loaded(data, shape):
    samples = open_samples(data, shape)
    return np.array([raw for _, raw in samples.read(Input(shape))]), samples.tags


def table(header, pattern):
    return header + "".join(pattern.format(n=n, row=row, tag="aba"[n], y=n % 2) + "\n" for n, row in enumerate(ROWS))


@pytest.fixture
def read(tmp_path):
    def read(text, shape=(3,)):
        (tmp_path / "a.csv").write_bytes(text.encode(errors="surrogateescape"))
        found, tags = loaded(tmp_path / "a.csv", shape)
        return found.tolist(), tags

    return read


@pytest.mark.parametrize("seed", range(40))
def test_csv_in_any_dress_gives_the_same_samples(seed, tmp_path):
    rng = np.random.default_rng(seed)
    x, y = rng.normal(size=(5, 4)).round(4), [0, 2, 1, 1, 0]
    separator, label_first, header, title, bom = rng.choice(list(",;\t")), *(rng.random(4) < 0.5)
    mark = "," if separator == ";" else "."
    rows = [([str(v).replace(".", mark) for v in row], str(tag)) for row, tag in zip(x, y, strict=True)]
    rows = [(list("abcd"), "Label")] * int(header) + rows
    lines = [separator.join([tag, *cells] if label_first else [*cells, tag]) for cells, tag in rows]
    lines = ["My samples", ""] * int(title) + lines[:3] + [separator * 4] + lines[3:] + [""]
    (tmp_path / "a.CSV").write_bytes(("\ufeff" * int(bom) + rng.choice(["\n", "\r\n"]).join(lines)).encode())
    found, tags = loaded(tmp_path / "a.CSV", (4,))
    np.testing.assert_allclose(found, x, rtol=1e-6)
    assert tags == y


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,2,3\n4,5,6\n", "names it 'label'"),
        ("0.5,0.1\n0.2,0.3\n0.7\n", "line 3"),
        ("0.5,0.1\n0.2,n/a\n", "line 2: 'n/a'"),
        ("0,0.5,0.1\n1,0.2,0.3\nthe end\n", "line 3"),
        ("0,0.5,(2.5)\n1,0.2,0.3\n0,0.1,0.4\n", r"line 1: '\(2.5\)' is not a number"),
        ("1,2,3,4,5\n", "5 columns"),
        ("0.5,nan\n", "NaN"),
        ("", "0 columns"),
    ],
)
def test_a_bad_csv_names_the_cause(text, message, tmp_path):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(EdgePadError, match=message):
        loaded(tmp_path / "a.csv", (2,))


@pytest.mark.parametrize(
    ("header", "pattern", "tags"),
    [
        (",a,b,c,label\n", "{n},{row},{tag}", list("aba")),
        (",a,b,c\n", "{n},{row}", None),
        (",0,1,2\n", "{n},{row}", None),
        ("0,1,2\n", "{row}", None),
        (",0,1,2,3\n", "{n},{row},{y}", [0, 1, 0]),
        (",Unnamed: 0,a,b,c,Class\n", "{n},7{n},{row},{y}", [0, 1, 0]),
        ("time,a,b,c,label\ns,g,g,g,-\n", "1{n},{row},{tag}", list("aba")),
        ("label,a,b,c,time\n", "{tag},{row},1{n}", list("aba")),
        ("id,a,b,c\n", "1{n},{row}", None),
        ("id,a,b,c,kind\n", "s{n},{row},{tag}", list("aba")),
        ("timestamp,x,y,z,activity\n", "2024-01-0{n} 10:00,{row},{tag}", list("aba")),
        ('"a","b","c","label"\n', '"{n}",{row},"{tag}"', list("aba")),
        ("", "{n},{row},{tag}", list("aba")),
        ("400.5,401.5,402.5,label\n", "{row},{tag}", list("aba")),
        ("# made by a logger\n# a,b,c\n", "{row},", None),
        ("Rate,100\n,a,b,c,label,\n", ",{row},{y},", [0, 1, 0]),
        ("label,a,b,c\n", "#ff00{tag}{tag},{row}", ["#ff00aa", "#ff00bb", "#ff00aa"]),
    ],
)
def test_indexes_times_and_margins_are_not_values(read, header, pattern, tags):
    assert read(table(header, pattern)) == (X, tags)


@pytest.mark.parametrize("cell", ["#N/A", "#DIV/0!", "#VALUE!", "#NAME?", "#NV", "#WERT!", "#¡REF!", "########"])
@pytest.mark.parametrize("line", [1, 2, 3])
@pytest.mark.parametrize("whole_row", [False, True])
def test_a_spreadsheets_error_is_named_wherever_it_stands(read, cell, line, whole_row):
    rows = [*ROWS]
    rows[line - 1] = f"{cell},{cell},{cell}" if whole_row else f"{cell},1,2"
    with pytest.raises(EdgePadError, match=f"line {line}: '.*' is not a number, in column 1"):
        read("\n".join(rows))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b,c,label\n,0.5,1.5,0\n,2.5,3.5,1\n", r"column 1 \('a'\) is empty"),
        ("a,b,c,label\n0.5,,1.5,0\n2.5,,3.5,1\n", r"column 2 \('b'\) is empty"),
        ("label,a,b,c\n0,0.5,1.5,\n1,2.5,3.5,\n", r"column 4 \('c'\) is empty"),
        (",0.5,1.5,0\n,2.5,3.5,1\n,4.5,5.5,0\n", "column 1 is empty"),
        ("0,0.5,1.5,\n1,2.5,3.5,\n0,4.5,5.5,\n", "column 4 is empty"),
        ("a,b,c,label\n1.5,2,3,x\n,2,3,y\n", r"line 3: a value is missing, in column 1 \('a'\)"),
        ("a,b,c,label\n1.5,2,3,x\n1,2,3,#N/A\n", "line 3: '#N/A' is no label"),
        ("a,b,c,label\n1.5,2,3,x\n1,2,3,\n", "line 3: '' is no label"),
        (",a,b,label\n0,0.5,1.5,1\n1,2.5,3.5,0\n", "do not count as values"),
    ],
)
def test_a_missing_column_never_lets_another_take_its_place(read, text, message):
    with pytest.raises(EdgePadError, match=message):
        read(text)


@pytest.mark.parametrize(
    ("text", "shape"),
    [
        ("aX,aY\n1,2.5\n3,4\n5,6\n", (3, 2)),
        ("timestamp;aX;aY\n0;1;2,5\n16;3;4\n32;5;6\n", (3, 2, 1)),
        (",aX,aY\n0,1,2.5\n1,3,4\n2,5,6\n", (6,)),
        ("1,3,5\n2.5,4,6\n", (3, 2)),
        ("1\n2.5\n3\n4\n5\n6\n", (6, 1)),
    ],
)
def test_a_recording_is_one_sample(read, text, shape):
    assert np.ravel(read(text, shape)[0]).tolist() == [1, 2.5, 3, 4, 5, 6]


def test_a_recording_of_another_length_is_refused(read):
    with pytest.raises(EdgePadError, match="has 4 rows of 2 values, but the model takes 3x2"):
        read("1.5,2\n3,4\n5,6\n7,8\n", (3, 2))


def test_recordings_in_class_folders_are_labelled_and_a_bad_one_is_named(tmp_path, caplog):
    for name, text in {"up/1.csv": "1.5,2\n3,4", "up/2.CSV": "1.5,2\n#N/A,4", "down/1.csv": "5.5,6\n7,8"}.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    found, tags = loaded(tmp_path, (2, 2))
    assert (found.tolist(), tags) == ([[[5.5, 6], [7, 8]], [[1.5, 2], [3, 4]]], ["down", "up"])
    assert "2.CSV, line 2: '#N/A'" in caplog.text


@pytest.mark.parametrize("piece", ["1.25,", '"a\n",'])
def test_an_endless_row_is_refused_in_little_memory(tmp_path, piece):
    (tmp_path / "a.csv").write_text("1,2,3\n" * 5 + piece * 8_000_000)
    tracemalloc.start()
    with pytest.raises(EdgePadError, match="longer than the limit of 1 MB"):
        open_samples(tmp_path / "a.csv", (3,))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30e6


@pytest.mark.parametrize("seed", range(12))
def test_a_mutated_file_gives_samples_or_a_message(read, seed):
    rng, pieces = np.random.default_rng(seed), [*'\n\r,;\t "#.-e0\0', "\udcff", "", "#N/A", "1e999", "a.png"]
    header, shape = [(",a,b,c,label\n", (3,)), ("", (3,)), ("id,a,b,c,label\n", (3, 3))][seed % 3]
    for _ in range(25):
        text = table(header, "{n},{row},up")
        for at in rng.integers(len(text), size=rng.integers(1, 4)):
            text = text[:at] + pieces[rng.integers(len(pieces))] + text[at + rng.integers(3) :]
        with contextlib.suppress(EdgePadError):
            found, tags = read(text, shape)
            assert np.shape(found)[1:] == shape
            assert tags is None or len(tags) == len(found)
