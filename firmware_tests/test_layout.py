"""Import-linter checks the order of the folders. This checks that they use each other through the front door."""

import ast
import importlib.util
from pathlib import Path

import pytest


def folder_of(module):
    return module.split(".")[:2]


@pytest.mark.parametrize("package", ["edge_pad", "edge_pad_converter"])
def test_other_folders_import_only_what_a_folders_init_names(package):
    root, strays, crossings = Path(importlib.util.find_spec(package).origin).parent, [], 0
    for path in root.glob("*/**/*.py"):
        own = folder_of(".".join(path.relative_to(root.parent).parts))
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if (
                isinstance(node, ast.ImportFrom)
                and node.module.startswith("edge_pad")
                and folder_of(node.module) != own
            ):
                crossings += 1
                if node.module.count(".") > 1:
                    strays.append(f"{path.relative_to(root)} imports {node.module}")
    assert crossings
    assert not strays
