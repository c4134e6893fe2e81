"""Labels files as people and their tools write them."""

import contextlib
import json

import numpy as np
import pytest

from edge_pad import EdgePadError
from edge_pad._datasets import parse_labels

NAMES = ["cat", "Big Dog", "émeu"]
FORMS = [
    "cat\nBig Dog\némeu",
    "\ufeffcat\r\nBig Dog \r\n\r\némeu\r\n\r\n",
    "0 cat\n1 Big Dog\n2 émeu\n",
    "3:émeu\n1:cat\n2:Big Dog\n",
    "1. cat\n2. Big Dog\n3. émeu\n",
    'id,label\n0,cat\n1,"Big Dog"\n2,émeu\n',
    "# my classes\ncat;\nBig Dog;\némeu;\n",
    "cat, Big Dog, émeu",
    '["cat", "Big Dog", "émeu"]',
    '{"émeu": 2, "cat": 0, "Big Dog": 1}',
    '{"cat": "0", "Big Dog": "1", "émeu": "2"}',
    json.dumps(dict(enumerate(NAMES)), indent=2),
    '{"2": "Big Dog", "1": "cat", "3": "émeu"}',
    '{"0": ["n01", "cat"], "1": ["n02", "Big Dog"], "2": ["n03", "émeu"]}',
    json.dumps({"model_type": "vit", "id2label": dict(enumerate(NAMES))}),
    json.dumps([{"id": 2, "name": "émeu"}, {"id": 0, "name": "cat"}, {"id": 1, "name": "Big Dog"}]),
    str(NAMES),
    str(tuple(NAMES)),
    f"class_names = {NAMES}",
    'names:\n  # the animals\n  - cat  # first\n  - >-\n    Big\n    Dog\n  - "\\xe9meu"\n',
    str({"stride": 32, "task": "classify", "imgsz": [224, 224], "names": dict(enumerate(NAMES))}),
    "task: classify\nnames:\n  0: cat\n  1: Big Dog\n  2: 'émeu'\nargs:\n  batch: 1\n",
    "nc: 3\nnames: [cat, Big Dog, émeu]\n",
    "names:\r\n- cat\r\n- Big Dog\r\n- émeu\r\n",
    "".join(f"item {{\n  id: {n + 1}\n  name: '{name}'\n}}\n" for n, name in enumerate(NAMES)),
    "index,mid,display_name\n0,/m/00,cat\n1,/m/01,Big Dog\n2,/m/02,émeu\n",
    "0,/m/00,cat\n1,/m/01,Big Dog\n2,/m/02,émeu\n",
    "My classes\n\nName;Class ID\némeu;2\ncat;0\nBig Dog;1\n",
    ",label,index\n0,émeu,2\n1,cat,0\n2,Big Dog,1\n",
    "Nummer\tKlasse\n0\tcat\n1\tBig Dog\n2\témeu\n",
    "émeu,2\ncat,0\nBig Dog,1\n",
    "name,r,g,b\ncat,0,0,0\nBig Dog,1,9,9\némeu,2,5,5\n",
]


@pytest.mark.parametrize("text", FORMS)
def test_every_form_gives_the_same_names(text):
    assert parse_labels(text.encode(), "labels.txt", 3) == NAMES


@pytest.mark.parametrize(
    "names",
    [
        ["5 euro", "10 euro", "20 euro"],
        ["1 finger", "2 fingers", "3 fingers"],
        ["0 fingers", "1 finger", "2 fingers"],
        ["1 star", "2 stars"],
        ["1-star", "2-star", "3-star"],
        ["1.5 kg", "2.5 kg"],
        ["0-9", "1-19"],
        ["0", "1", "10", "2"],
        ["2", "0", "1"],
        ["[silence]", "yes", "[unknown]"],
        ["tench, Tinca tinca", "goldfish, Carassius auratus"],
        ["label", "bottle"],
    ],
)
def test_names_that_only_look_like_a_format_are_kept(names):
    assert parse_labels("\n".join(names).encode(), "labels.txt", len(names)) == names


def test_yaml_keeps_names_that_look_like_other_values():
    assert parse_labels(b"names: [no, null, 1.10, 007]", "data.yaml", 4) == ["no", "null", "1.10", "007"]


def test_numerals_as_names_keep_their_classes():
    assert parse_labels(b'{"0": 0, "1": 1, "10": 2, "2": 3}', "class_indices.json", 4) == ["0", "1", "10", "2"]
    assert parse_labels(b"0 1 finger\n1 2 fingers", "labels.txt", 2) == ["1 finger", "2 fingers"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a\nb", r"names 2 classes, but the model has 3.*background"),
        ("a\nb\nc".encode("utf-16"), "UTF-8"),
        ("a\nb\nc".encode("utf-16-le"), "UTF-8"),
        (b"", "names 0 classes"),
        (b"a\n\nc", "skips class 1"),
        (b"0 a\n1\n2 c", "class 1, or its name is empty"),
        (b'["a", null, "c"]', "class 1, or its name is empty"),
        (b"a\nb\na", "repeats the name 'a'"),
        (b"0:a\n1:b\n2:a", "repeats the name 'a'"),
        (b'{"a": 0, "b": 1, "c": 5}', "skips class 2"),
        (b'{"a": 2, "b": 3, "c": 4}', "count up from 0 or 1"),
        (b'{"a": "x", "b": "y", "c": "z"}', "no class numbers"),
        (b'{"a": 0, "b": 1, "c": ', "cut short"),
        (b"{'a', 'b', 'c'}", "no order"),
        (b"array(['a', 'b', 'c'], dtype='<U1')", "one name to a line"),
        (b"names: [a, b, c", "not valid YAML"),
        (b'["a", "b", "\\udc80"]', "not valid Unicode"),
        (b"[" * 100_000 + b"]" * 100_000, "names 1 classes"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_file_names_the_cause(content, message):
    with pytest.raises(EdgePadError, match=message):
        parse_labels(content, "labels.txt", 3)


def test_the_two_cranes_of_a_long_list_stay_apart(caplog):
    names = [f"name{n}" for n in range(1000)]
    names[134] = names[517] = "crane"
    found = parse_labels("\n".join(f"{n} {name}" for n, name in enumerate(names)).encode(), "labels.txt", 1000)
    assert (found[0], found[134], found[517]) == ("name0", "crane", "crane (517)")
    assert "'crane'" in caplog.text


@pytest.mark.filterwarnings("ignore:.*escape sequence")
@pytest.mark.parametrize("seed", range(len(FORMS)))
def test_a_mutated_file_gives_usable_names_or_a_message(seed):
    rng, pieces = np.random.default_rng(seed), [*"\n,;\t:\"'{}[]()#-0 9\\\0", "\udcff", "", "null", "1e999"]
    for _ in range(40):
        text = FORMS[seed]
        for at in rng.integers(len(text), size=rng.integers(1, 4)):
            text = text[:at] + pieces[rng.integers(len(pieces))] + text[at + rng.integers(3) :]
        with contextlib.suppress(EdgePadError):
            names = parse_labels(text.encode(errors="surrogateescape"), "labels.txt", 3)
            assert len({name.encode() for name in names if name.strip()}) == 3
