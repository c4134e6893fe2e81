"""A command's result, as text or as JSON."""

import json
from argparse import Namespace
from collections.abc import Callable
from typing import Any


def show(args: Namespace, report: dict[str, Any], text: Callable[[dict[str, Any]], str]) -> None:
    print(json.dumps(report) if args.json else text(report), flush=True)
