"""Every field of the manifest, set wrong in several ways: the bundle is refused, or everything on it still runs."""

import contextlib
import io
import json
import zipfile
from collections import Counter
from functools import reduce
from operator import getitem

import msgspec
import pytest

from edge_pad import EdgePadError
from edge_pad._format import Manifest, parse_any_bundle
from edge_pad._measure import describe
from edge_pad._model import Policy, model_of

pytestmark = pytest.mark.native


def places(node, path=()):
    """The path to each value. Of a list's items, the first and the last stand for the others."""
    keys = node if isinstance(node, dict) else sorted({0, len(node) - 1}) if node else []
    for key in keys:
        yield *path, key
        if isinstance(node[key], dict | list):
            yield from places(node[key], (*path, key))


def field_names(kind):
    """Every name in the schema below this type, as it is spelt in the file."""
    names = set()
    for part in getattr(kind, "fields", ()):
        names |= field_names(part.type) | (set() if kind.array_like else {part.encode_name})
    inner = [getattr(kind, name, None) for name in ("item_type", "value_type")]
    for other in filter(None, [*inner, *getattr(kind, "types", ()), *getattr(kind, "item_types", ())]):
        names |= field_names(other)
    return names


def wrong_values(old):
    if isinstance(old, dict):
        return [None, dict(list(old.items())[1:])]
    if isinstance(old, list | str):
        return [None, old[:-1], old + old[:1], old[:0]]
    return [None, "1", 0, -1, 7, 1e30] if isinstance(old, float) else [None, "1", 0, -1, 1, 7, 10**6]


def repacker(path):
    """A function that gives the bundle's content with another manifest. The other members are inflated only once."""
    others = io.BytesIO()
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(others, "w") as new:
        for name in set(old.namelist()) - {"manifest.json"}:
            new.writestr(name, old.read(name))

    def repack(manifest):
        content = io.BytesIO(others.getvalue())
        with zipfile.ZipFile(content, "a") as archive:
            archive.writestr("manifest.json", json.dumps(manifest))
        return content.getvalue()

    return repack


def use(content, picture):
    """What a program or a command reads of a manifest."""
    bundle = parse_any_bundle(io.BytesIO(content))
    json.dumps(describe(bundle))
    bundle.whole_model()
    for options in ({"audit": 1.0, "unknown_rule": "s3"}, {"target_accuracy": 0.9, "budget": 0.05}):
        with contextlib.suppress(EdgePadError) if "budget" in options else contextlib.nullcontext():
            model = model_of(bundle, Policy(**options))
            for said in (model.predict(picture), model.predict(picture, scores=True)):
                assert said.label in model.labels
                assert len(said.top(2)) == 2
                assert said.output.ndim == 1
            assert model.stream().predict(picture).label in model.labels


def manifest_in(path):
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read("manifest.json"))


def names_in(*paths):
    return {place[-1] for path in paths for place in places(manifest_in(path))}


def test_the_fixtures_have_every_field_of_the_schema(fixtures):
    """The detector's manifest is changed likewise in its own tests."""
    bundles = fixtures / "v2.pad", fixtures / "v3.pad", fixtures / "v4.pad", fixtures.parent / "detect/yolo.pad"
    assert field_names(msgspec.inspect.type_info(Manifest)) <= names_in(*bundles)


@pytest.mark.parametrize(("version", "fewest"), [(2, 50), (3, 5)])
def test_a_manifest_with_any_field_changed_is_refused_or_runs(fixtures, version, fewest, fashion):
    full = fixtures / f"v{version}.pad"
    original, tried = manifest_in(full), names_in(*(fixtures / f"v{earlier}.pad" for earlier in range(2, version)))
    # Settings and plans come many times over, so one place stands for all that end in the same three names.
    chosen = {
        tuple(key if isinstance(key, str) else key > 0 for key in place)[-3:]: place
        for place in places(original)
        if not tried.issuperset(place)
    }
    outcomes, repack = Counter(), repacker(full)
    for place in chosen.values():
        *above, key = place
        holder = reduce(getitem, above, original)
        old = holder[key]
        distinct = {repr(value): value for value in wrong_values(old) if repr(value) != repr(old)}
        for value in distinct.values():
            holder[key] = value
            try:
                use(repack(original), fashion[0][0])
                outcomes["ran"] += 1
            except EdgePadError:
                outcomes["refused"] += 1
            except Exception as error:
                pytest.fail(f"{place} = {value!r}: {error!r}")
        holder[key] = old
    assert min(outcomes["ran"], outcomes["refused"]) > fewest
