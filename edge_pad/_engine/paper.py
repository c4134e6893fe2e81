"""The rules of the PAD paper, which users may choose in place of ours. docs/paper.md compares them.

S1, S2 and S3 call an input unknown by softmax doubt, by the KL score, or by both. EnsAND abstains unless softmax, KL
and Z name the same class, and EnsOPT is the oracle that is right whenever one of them is.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from edge_pad._base import EdgePadError
from edge_pad._engine.heads import FinalHead, Head
from edge_pad._engine.novelty import unit_length
from edge_pad._engine.scores import KL, Z
from edge_pad._format import SIGNALS, Spread, Tables


def novelty_signals(head: Head, position: int, raw: np.ndarray) -> dict[str, float]:
    """Each of `SIGNALS`, for the sample that the head scored last."""
    logits = head.logits(head.scores).astype(np.float64)
    others = np.exp(np.sort(logits)[:-1] - logits.max()).sum()
    if isinstance(head, FinalHead):
        closeness = KL.apply(_priors(head), head.features)
    else:  # an exit keeps no prior tables, so its classes' centres stand in
        closeness = KL.apply({"mean": head.novelty_tables["centre"][:-1]}, unit_length(head.features, head.width))
    return {
        "distance": head.distance(head.rows[position]),
        "spots": head.spots(raw),
        "doubt": float(np.log(others + 1e-30)),  # the log-odds against the answer
        "kl": float(np.log(max(-float(closeness.max()), 0) + 1e-6)),
    }


def novelty_by_rule(rule: str, signals: Mapping[str, Any], spreads: Mapping[str, Spread]) -> Any:
    """In standard deviations above the usual."""
    distance, spots, doubt, kl = ((signals[name] - spreads[name].centre) / spreads[name].width for name in SIGNALS)
    return {"distance": np.maximum(distance, spots), "s1": doubt, "s2": kl, "s3": np.minimum(doubt, kl)}[rule]


def kl_and_z(head: FinalHead) -> tuple[np.ndarray, np.ndarray]:
    """Each class's scores for the last sample: lower is closer, and a class without a table is infinitely far."""
    scores = np.full((2, len(head.answers)), np.inf, np.float32)
    scores[:, head.classes] = [-score.apply(_priors(head), head.features) for score in (KL, Z)]
    return scores[0], scores[1]


def all_agree(by_softmax: Any, by_kl: Any, by_z: Any) -> Any:
    """EnsAND, for one answer of each or for arrays of them."""
    return (by_softmax == by_kl) & (by_softmax == by_z)


def rule_accuracies(by_softmax: np.ndarray, by_kl: np.ndarray, by_z: np.ndarray, truth: np.ndarray) -> dict[str, float]:
    """As in the paper's Table 4, where EnsAND counts an abstention as a mistake."""
    right = np.stack([by_softmax, by_kl, by_z]) == truth
    rules = {"softmax": right[0], "kl": right[1], "z": right[2], "ensand": right.all(0), "ensopt": right.any(0)}
    rules["ensand_coverage"] = all_agree(by_softmax, by_kl, by_z)
    return {name: float(hits.mean()) for name, hits in rules.items()}


def _priors(head: FinalHead) -> Tables:
    if not head.classes:
        raise EdgePadError(
            "KL and Z scores need class tables, and this bundle was made without samples. Convert it with --data."
        )
    return head.priors
