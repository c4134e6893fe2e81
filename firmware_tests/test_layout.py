"""Import-linter checks the order of the folders. This checks what it cannot: front doors, and circles in a folder."""

import ast
import graphlib
import importlib.util
from pathlib import Path

import pytest

pytestmark = pytest.mark.native

PACKAGES = ["edge_pad", "edge_pad_converter"]


def imports_in(root):
    """Each module under `root`, and the modules that it imports anywhere: in functions and for type checking too."""
    paths = {
        ".".join(path.relative_to(root.parent).with_suffix("").parts).removesuffix(".__init__"): path
        for path in root.rglob("*.py")
    }

    def imported(module, node):
        if isinstance(node, ast.Import):
            return [alias.name for alias in node.names]
        if isinstance(node, ast.ImportFrom):
            names = [f"{node.module}.{alias.name}" for alias in node.names]
            siblings = f"{module}.".startswith(f"{node.module}.")  # as in `from own_folder import module`
            return [name if siblings and name in paths else node.module for name in names]
        return []

    trees = {module: ast.parse(path.read_text(encoding="utf-8")) for module, path in paths.items()}
    return {
        module: {name for node in ast.walk(tree) for name in imported(module, node)} for module, tree in trees.items()
    }


def installed(package):
    return Path(importlib.util.find_spec(package).origin).parent


def folder_of(module):
    return module.split(".")[:2]


@pytest.mark.parametrize("package", PACKAGES)
def test_other_folders_import_only_what_a_folders_init_names(package):
    crossings = [
        (module, name)
        for module, names in imports_in(installed(package)).items()
        for name in names
        if name.startswith("edge_pad") and folder_of(name) != folder_of(module)
    ]
    assert crossings
    assert not [f"{module} imports {name}" for module, name in crossings if name.count(".") > 1]


@pytest.mark.parametrize("package", PACKAGES)
def test_no_import_runs_in_a_circle(package):
    graph = imports_in(installed(package))
    order = list(graphlib.TopologicalSorter(graph).static_order())  # raises CycleError, which names the circle
    assert set(order) >= set(graph)


def test_a_circle_that_exists_only_for_type_checking_is_found(tmp_path):
    (tmp_path / "pair").mkdir()
    (tmp_path / "pair/a.py").write_text("from pair import b")
    (tmp_path / "pair/b.py").write_text("if TYPE_CHECKING:\n    from pair.a import A")
    with pytest.raises(graphlib.CycleError):
        graphlib.TopologicalSorter(imports_in(tmp_path / "pair")).prepare()


def test_benchmarks_import_nothing_from_the_tests():
    graph = imports_in(Path(__file__).parents[1] / "benchmarks")
    assert graph
    assert not [
        module for module, names in graph.items() if any("_tests" in name or "tests." in name for name in names)
    ]
