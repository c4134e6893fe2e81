"""Trying the guesses at the model's input on labelled samples, together with the orders of the classes.

Each is useless without the other: under a wrong order no pixel range looks right, and the other way round.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edge_pad._base import log
from edge_pad._engine import Runner, bind_input, open_runner
from edge_pad_converter._graph import Classifier
from edge_pad_converter._prepare.pixel_range import Guess

TRIAL_SAMPLES = 400
BY_ANSWERS = "as the model's answers show"

_ROUND = 32  # after this many samples, the guesses that are far behind drop out
_CONVINCING = 0.6  # a leader that is right less often may owe its lead to luck with a wrong order of the classes
# In standard errors of the difference between two tries on the same samples (McNemar's test).
_FAR_BEHIND, _OTHER_ORDER, _UNUSUAL_ORDER = 3.0, 2.0, 4.0
_EASY = 0.95
_STEADIER = 1.3
_SATURATED = 100.0  # a lead in logits that only an input many times too large gives


@dataclass(frozen=True)
class Try:
    guess: Guess
    order: str
    outputs: np.ndarray  # for each of the samples' classes, the model's output that stands for it
    hits: np.ndarray
    lead: float  # the typical lead of the best logit; 0 where the model shows no logits
    steadiness: float  # the mean lead of the right class, in its standard deviations


def _lead(hits: np.ndarray, others: np.ndarray) -> float:
    return (int(hits.sum()) - int(others.sum())) / math.sqrt(max(1, int((hits != others).sum())))


class _Answers:
    """The model's answers under one guess, so far, each with the lead of its logit over the next."""

    def __init__(self, runner: Runner, gives_logits: bool, guess: Guess) -> None:
        self.guess, self._runner, self._gives_logits = guess, runner, gives_logits
        self._fill = bind_input(guess.input, runner.input)
        self.answers: list[int] = []
        self._leads: list[float] = []

    def extend(self, raws: Sequence[np.ndarray]) -> None:
        for raw in raws:
            self._fill((raw[..., ::-1] if self.guess.input.bgr else raw).ravel())
            self._runner.invoke()
            scores = np.nan_to_num(self._runner.outputs[0].real().ravel().astype(np.float64), posinf=1e30, neginf=-1e30)
            if len(scores) == 1:
                scores = np.array([0.0 if self._gives_logits else 0.5, scores[0]])
            second, first = np.partition(scores, -2)[-2:]
            self.answers.append(int(scores.argmax()))
            self._leads.append(first - second if self._gives_logits else 0.0)

    def tried(self, order: str, outputs: np.ndarray, truth: np.ndarray) -> Try:
        hits = np.array(self.answers) == outputs[truth[: len(self.answers)]]
        margins = np.where(hits, 1, -1) * self._leads
        steadiness = float(margins.mean() / (margins.std() + 1e-9))
        return Try(self.guess, order, outputs, hits, float(np.median(self._leads)), steadiness)

    def by_answers(self, truth: np.ndarray, classes: int) -> Try | None:
        """Each class goes to the output that its samples get most often, if that gives every class its own."""
        if len(truth) < 4 * classes:
            return None
        counts = np.zeros((classes, classes), int)
        np.add.at(counts, (truth, np.array(self.answers)), 1)
        found = self.tried(BY_ANSWERS, counts.argmax(1), truth)
        is_order = counts.sum(1).all() and len(set(found.outputs.tolist())) == classes
        return found if is_order and found.hits.mean() > _CONVINCING else None


def _is_more_at_home(other: Try, best: Try) -> bool:
    """Easy classes survive a wrong range, but their leads become uneven, or absurdly large."""
    if best.hits.mean() < _EASY or (other.order, other.guess.input.bgr) != (best.order, best.guess.input.bgr):
        return False
    if (best.lead > _SATURATED) != (other.lead > _SATURATED):
        return best.lead > _SATURATED and other.steadiness > best.steadiness / _STEADIER
    return other.steadiness > best.steadiness * _STEADIER


def _winner(tries: list[Try], first_order: str) -> Try:
    """The earlier, and so likelier, try stands until a later one beats it by more than chance would."""
    best = tries[0]
    for other in tries[1:]:
        margin = max(other.guess.margin, _OTHER_ORDER if other.order not in (first_order, best.order) else 0)
        lead = _lead(other.hits, best.hits)
        if lead > margin or (lead > -1 and _is_more_at_home(other, best)):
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
    graph, logits = model.graph, model.logits
    runner = open_runner(graph.content if logits is None else graph.stage(graph.input, [logits]))
    everyone = alive = [_Answers(runner, logits is not None, guess) for guess in guesses]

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
