"""The ways to make a head: a score of the runtime, and a function that fits its tables."""

from collections.abc import Callable
from dataclasses import dataclass

from edge_pad._engine import Score, score_named
from edge_pad._format import Tables
from edge_pad_converter._fit.examples import Examples
from edge_pad_converter._fit.hidden_layer import fit_hidden_layer
from edge_pad_converter._fit.linear import fit_ridge, fit_whitened
from edge_pad_converter._fit.priors import fit_means, fit_means_and_sigmas


@dataclass(frozen=True)
class Method:
    name: str  # of its score, in the bundle
    option: str  # the value of --score that selects it
    fit: Callable[[Examples], Tables | None]  # None where the examples do not suit it
    slow_to_fit: bool = False  # then it is tried only where the quick methods show promise

    @property
    def score(self) -> Score:
        return score_named(self.name)


TRAINED = Method("ridge", "learned", fit_ridge)  # a trained preview brings the tables of this score with it
METHODS = [
    Method("kl", "kl", fit_means),
    TRAINED,
    Method("network", "learned", fit_hidden_layer, slow_to_fit=True),
    Method("whitened", "whitened", fit_whitened),
    Method("z", "z", fit_means_and_sigmas),
]


def methods_for(option: str) -> list[Method]:
    """The paper's scores never win a plan on their own merit, so `auto` does not spend time on them."""
    if option == "auto":
        return [method for method in METHODS if method.score.by_gap]
    return [method for method in METHODS if method.option == option]
