"""A command's result, as text or as JSON."""

from argparse import Namespace
from collections.abc import Callable
from typing import Any

from edge_pad._base import to_json


def show(args: Namespace, report: dict[str, Any], text: Callable[[dict[str, Any]], str]) -> None:
    print(to_json(report) if args.json else text(report), flush=True)
