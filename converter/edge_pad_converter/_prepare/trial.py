"""Trying the guesses at the model's input on labelled samples, together with the orders of the classes.

Each is useless without the other: under a wrong order no pixel range looks right, and the other way round.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edge_pad._base import log
from edge_pad._engine import Runner, bind_input, bind_output
from edge_pad_converter._graph import Classifier
from edge_pad_converter._prepare.pixel_range import Guess

TRIAL_SAMPLES = 400
BY_ANSWERS = "as the model's answers show"

_ROUND = 32  # after this many samples, the guesses that are far behind drop out
_CONVINCING = 0.6  # a leader that is right less often may owe its lead to luck with a wrong order of the classes
# In standard errors of the difference between two tries on the same samples (McNemar's test).
_FAR_BEHIND, _OTHER_ORDER, _UNUSUAL_ORDER = 3.0, 2.0, 4.0
_SATURATED = 60.0  # a lead in logits that only an input many times too large gives


@dataclass(frozen=True)
class Try:
    guess: Guess
    order: str
    outputs: np.ndarray  # for each of the samples' classes, the model's output that stands for it
    hits: np.ndarray
    saturated: bool


def _lead(hits: np.ndarray, others: np.ndarray) -> float:
    return (int(hits.sum()) - int(others.sum())) / math.sqrt(max(1, int((hits != others).sum())))


def _is_saturated(output: np.ndarray, probabilities: bool) -> bool:
    if output.size == 1:
        output = np.array([output[0], 1 - output[0] if probabilities else 0])
    second, first = np.partition(output, -2)[-2:]
    return bool(second < math.exp(-_SATURATED) if probabilities else first - second > _SATURATED)


class _Answers:
    """The model's answers under one guess, so far."""

    def __init__(self, model: Classifier, runner: Runner, guess: Guess) -> None:
        self.guess, self._runner, self._probabilities = guess, runner, model.kind == "probabilities"
        self._fill = bind_input(guess.input, runner.input)
        self._read, _ = bind_output(runner.outputs[0], self._probabilities)
        self.answers: list[int] = []
        self._saturated = 0

    def extend(self, raws: Sequence[np.ndarray]) -> None:
        output = self._runner.outputs[0].array
        for raw in raws:
            self._fill((raw[..., ::-1] if self.guess.input.bgr else raw).ravel())
            self._runner.invoke()
            self.answers.append(self._read()[0])
            self._saturated += output.dtype.kind == "f" and _is_saturated(output.ravel(), self._probabilities)

    def tried(self, order: str, outputs: np.ndarray, truth: np.ndarray) -> Try:
        hits = np.array(self.answers) == outputs[truth[: len(self.answers)]]
        return Try(self.guess, order, outputs, hits, self._saturated >= 0.9 * len(hits))

    def by_answers(self, truth: np.ndarray, classes: int) -> Try | None:
        """Each class goes to the output that its samples get most often, if that gives every class its own."""
        if len(truth) < 4 * classes:
            return None
        counts = np.zeros((classes, classes), int)
        np.add.at(counts, (truth, np.array(self.answers)), 1)
        found = self.tried(BY_ANSWERS, counts.argmax(1), truth)
        is_order = counts.sum(1).all() and len(set(found.outputs.tolist())) == classes
        return found if is_order and found.hits.mean() > _CONVINCING else None


def _winner(tries: list[Try], first_order: str) -> Try:
    """The earlier, and so likelier, try stands until a later one beats it by more than chance would."""
    best = tries[0]
    for other in tries[1:]:
        margin = max(other.guess.margin, _OTHER_ORDER if other.order not in (first_order, best.order) else 0)
        lead = _lead(other.hits, best.hits)
        # Easy classes survive an input 255 times too large, but the model's confidence does not.
        is_calmer = best.saturated and not other.saturated and best.hits.mean() > 0.9 and lead > -1
        is_alike = other.order == best.order and other.guess.input.bgr == best.guess.input.bgr
        if lead > margin or (is_calmer and is_alike):
            best = other
    return best


def run_trial(
    model: Classifier,
    guesses: list[Guess],
    orders: dict[str, np.ndarray],
    raws: Sequence[np.ndarray],
    truth: np.ndarray,
) -> tuple[Try, Try | None]:
    """The best try with one of `orders`, and one with some other order if that is far better."""
    runner = Runner(model.graph.content)
    everyone = alive = [_Answers(model, runner, guess) for guess in guesses]

    def best_hits(entrant: _Answers) -> np.ndarray:
        return max((entrant.tried(name, outputs, truth).hits for name, outputs in orders.items()), key=np.sum)

    for start in range(0, len(raws), _ROUND):
        for entrant in alive:
            entrant.extend(raws[start : start + _ROUND])
        hits = [best_hits(entrant) for entrant in alive]
        leader = max(hits, key=np.sum)
        if leader.mean() > _CONVINCING:
            alive = [entrant for entrant, own in zip(alive, hits, strict=True) if _lead(leader, own) < _FAR_BEHIND]
    tries = [entrant.tried(name, outputs, truth) for name, outputs in orders.items() for entrant in alive]
    best = _winner(tries, next(iter(orders)))
    unusual = list(filter(None, (entrant.by_answers(truth, model.classes) for entrant in alive)))
    other = _winner(unusual, BY_ANSWERS) if unusual else None
    other = other if other and _lead(other.hits, best.hits) > _UNUSUAL_ORDER else None
    _tell(other or best, everyone, truth)
    return best, other


def _tell(chosen: Try, everyone: list[_Answers], truth: np.ndarray) -> None:
    if len(everyone) == 1:
        return
    rivals = [
        entrant.tried(chosen.order, chosen.outputs, truth) for entrant in everyone if entrant.guess != chosen.guess
    ]
    rivals = sorted(rivals, key=lambda rival: -rival.hits.mean())[:4]
    others = "; ".join(f"{rival.guess.name} {rival.hits.mean():.0%}" for rival in rivals)
    log.info(f"Pixel range: {chosen.guess.name}, with {chosen.hits.mean():.0%} right (next best: {others})")


def warn_if_near_chance(answers: np.ndarray, truth: np.ndarray, classes: int) -> None:
    accuracy = float(np.mean(answers == truth))
    chance = float(np.bincount(answers, minlength=classes) @ np.bincount(truth, minlength=classes)) / len(truth) ** 2
    if accuracy < 0.95 and accuracy - chance < 0.25 * (1 - chance):
        log.warning(
            f"THE MODEL IS NEAR CHANCE: it gets {accuracy:.0%} of these samples right, and guessing gets {chance:.0%}. "
            "Check the pixel range (--mean, --std), the order of the labels (--labels), and that the data suits it."
        )
