"""The default cap on the slowest path."""

import importlib

import pytest

search = importlib.import_module("edge_pad_converter._plan.search")  # the folder gives this name to a function


@pytest.mark.parametrize(
    ("int8_share", "given", "cap"), [(None, None, 1.4), (0.2, None, 1.8), (0.68, None, 2.1), (0.68, 1.2, 1.2)]
)
def test_only_the_default_cap_makes_room_for_a_faster_int8_copy(
    convert_demo, train, val, monkeypatch, int8_share, given, cap
):
    monkeypatch.setattr(search._fit, "faster_int8", lambda *_: (None, int8_share))
    monkeypatch.setattr(search._fit, "previews", lambda *_: [])
    _, summary = convert_demo(train[0][:60], holdout=val[0][:20], at=None, effort="quick", max_slowdown=given)
    assert summary["bound"]["max_slowdown"] == cap
