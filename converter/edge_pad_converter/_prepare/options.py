"""The converter's options, checked once."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, get_args

from edge_pad._base import EdgePadError, require_choice, require_share
from edge_pad._format import Filter, Metric, Resize

SCORE_OPTIONS = ("auto", "kl", "z", "whitened", "learned")
DEFAULT_BUDGET = 0.02
STANDARD_BUDGETS = (0.005, 0.01, 0.02, 0.05)
_USUAL_SLOWDOWN = 1.4  # room for a preview and a few exits in front of the whole model


@dataclass(frozen=True)
class Options:
    labels: Any = None
    mean: float | Sequence[float] | None = None
    std: float | Sequence[float] | None = None
    resize: Resize | None = None
    quantize: str | None = None
    max_disagreement: float | None = None
    max_accuracy_drop: float | None = None
    level: float = 0.95  # --confidence: the chance that the bound is true
    per_class: bool = False
    max_slowdown: float | None = None
    at: tuple[str, ...] = ()
    score: str = "auto"
    threshold: float | None = None
    seed: int = 0
    effort: str = "full"
    filter: Filter | None = None
    model_order: str | None = None

    def __post_init__(self) -> None:
        require_choice("--resize", self.resize, (None, *get_args(Resize)))
        require_choice("--quantize", self.quantize, (None, "float16", "int8"))
        require_choice("--score", self.score, SCORE_OPTIONS)
        require_choice("--effort", self.effort, ("full", "quick"))
        require_choice("--filter", self.filter, (None, "smooth", "bilinear"))
        require_choice("--model-order", self.model_order, (None, "rgb", "bgr"))
        budgets = {"--max-disagreement": self.max_disagreement, "--max-accuracy-drop": self.max_accuracy_drop}
        given = {name: value for name, value in budgets.items() if value is not None}
        for name, value in {**given, "--confidence": self.level}.items():
            require_share(name, value)
        if len(given) > 1:
            raise EdgePadError("Give --max-disagreement or --max-accuracy-drop, not both.")
        if self.max_slowdown is not None and not 1 <= self.max_slowdown < math.inf:
            raise EdgePadError(f"--max-slowdown is a ratio of at least 1, such as 1.4, not {self.max_slowdown}.")
        if self.seed < 0:
            raise EdgePadError(f"--seed must not be negative, as {self.seed} is.")
        if self.threshold is not None:
            if len(self.at) != 1 or self.score == "auto" or not 0 <= self.threshold < math.inf:
                raise EdgePadError("--threshold takes a finite number from 0 up, with one --at LAYER and a --score.")
            if given or self.per_class:
                raise EdgePadError("--threshold sets the exit by hand, so no bound can be asked for with it.")

    @property
    def given(self) -> set[str]:
        """The names of the flags that are not at their defaults."""
        values = [(own.name, getattr(self, own.name), own.default) for own in fields(self)]
        given = {name for name, value, usual in values if value is not usual and (usual is None or value != usual)}
        return {"confidence" if name == "level" else name for name in given}

    def slowdown_cap(self) -> float:
        return self.max_slowdown or _USUAL_SLOWDOWN

    @property
    def metric(self) -> Metric:
        return "disagreement" if self.max_accuracy_drop is None else "accuracy_drop"

    @property
    def budget_flag(self) -> str:
        return "--max-disagreement" if self.max_accuracy_drop is None else "--max-accuracy-drop"

    @property
    def budget(self) -> float:
        return self.max_accuracy_drop or self.max_disagreement or DEFAULT_BUDGET
