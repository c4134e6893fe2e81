"""The inputs that a model might expect, and trying them on labelled samples together with the orders of the classes.

Each is useless without the other: under a wrong order no pixel range looks right, and the other way round.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from msgspec import structs

from edge_pad._base import EdgePadError, log
from edge_pad._engine import Port, as_logits, bind_input, open_runner
from edge_pad._format import Input, Pixels
from edge_pad_converter._graph import Classifier, work_of
from edge_pad_converter._model_files import Fact, ModelFile, metadata
from edge_pad_converter._prepare import ranges
from edge_pad_converter._prepare.options import Options
from edge_pad_converter._prepare.ranges import as_flags, feeding, range_of, with_statistics
from edge_pad_converter._prepare.units import WHITES, is_picture

FLAGS = "--mean and --std"

# By how many standard errors a guess must beat an earlier one on labelled samples: the less likely, the more.
_COMMON, _RARE, _RAREST = 1.0, 1.5, 2.5
# In standard errors of the difference between two tries on the same samples (McNemar's test).
OVERRULING = 3.0  # chance gives such a lead once in 700
_OTHER_ORDER, _UNUSUAL_ORDER = 2.0, 4.0  # the unusual order is fitted to the very samples that judge it

_BY_ANSWERS = "in the order that the model's answers show"
_FIRST_ROUND = 12  # samples. After each round the guesses that are far behind drop out, which takes nine at least.
_FEWEST, _FEWEST_OF_A_CLASS = 48, 8  # that show a model near chance, and classes in an unusual order
_FEWEST_TO_JUDGE = 30  # on fewer, a sound model may look poor by bad luck
_CHEAP_WORK = 5e11  # multiplications, or about ten seconds on one core of a PC
_CONVINCING = 0.6  # a leader that is right less often may owe its lead to luck with a wrong order of the classes
_EASY = 0.95  # at this accuracy too few mistakes are left to tell two ranges apart
_STEADIER = 1.3  # well above what 400 samples leave to chance, which is about 1.1
_TOLERABLE_LOSS = 0.05  # of accuracy, against a guess that the samples cannot rule out
_SATURATED = 100.0  # a lead in logits that only an input many times too large gives


@dataclass(frozen=True)
class Guess:
    name: str
    input: Input
    margin: float = _COMMON

    def is_near(self, other: "Guess") -> bool:
        """As ImageNet's statistics are to those of most photographs. A model hardly tells such ranges apart."""
        own, others = (ranges.ends_of(range_of(guess.input)) for guess in (self, other))
        return np.allclose(own, others, rtol=0.25, atol=0.05)


@dataclass(frozen=True)
class KnownInput:
    """What is known of the input before any sample is tried."""

    input: Input | None  # None where nothing tells the pixel range
    origin: str = ""
    is_stated: bool = False  # by flags or by the export, and not merely inferred
    refusal: EdgePadError | None = None  # of absurd flags, which only labelled samples can overrule

    def has_range_of(self, other: Input) -> bool:
        return self.input is not None and (self.input.mean, self.input.std) == (other.mean, other.std)


def _in_order(pixels: Pixels, bgr: bool) -> Pixels:
    """The same statistics for each colour."""
    return pixels if pixels.bgr == bgr else Pixels(pixels.mean[::-1], pixels.std[::-1], bgr)


def _in_the_files(file: ModelFile, spec: Input, port: Port | None, shown: Fact[Pixels] | None) -> Fact[Pixels] | None:
    """What the export states, unless the model itself shows that to be absurd, as pasted metadata often is."""
    stated, bgr = file.stated.normalisation, file.stated.is_bgr
    if stated and {len(values) for values in stated.value} <= {1, 3}:
        pixels = Pixels(*stated.value, bgr)
        if (fault := ranges.fault_of(pixels, port, shown)) is None:
            return Fact(pixels, stated.origin)
        log.info(f"The pixel range in {stated.origin} is not used: {fault}.")
    return shown and Fact(_in_order(shown.value, bgr or shown.value.bgr), shown.origin, is_sure=False)


def _from_flags(spec: Input, options: Options, bgr: bool) -> Input:
    mean, std = 0 if options.mean is None else options.mean, 1 if options.std is None else options.std
    given = with_statistics(spec, mean, std)
    if spec.resize is None or (spec.pixels and spec.pixels.bgr):  # such samples are in the model's order already
        return given
    is_caffe = len(given.mean) == 3 and np.allclose(given.mean, ranges.CAFFE.mean, atol=1)  # blue first
    bgr = spec.shape[2:] == (3,) and (options.model_order == "bgr" if options.model_order else bgr or is_caffe)
    is_for_pixels = given.std in [(127.5,), (255.0,), ranges.IMAGENET.std]
    if spec.pixels and spec.pixels.depth == "integer" and is_for_pixels:  # nobody scales 16 bits by these
        return feeding(spec, Pixels(given.mean, given.std, bgr))
    return structs.replace(given, bgr=bgr)


def known_input(file: ModelFile, model: Classifier, spec: Input, options: Options) -> KnownInput:
    """From the flags, else the export's files, else the model itself. `spec` has the samples' form and units."""
    has_flags, stated = options.mean is not None or options.std is not None, file.stated.normalisation
    if not is_picture(spec):
        if has_flags:
            return KnownInput(_from_flags(spec, options, False), FLAGS, True)
        if stated and stated.origin == metadata.STANDARD and {*map(len, stated.value)} <= {1, spec.shape[-1]}:
            return KnownInput(with_statistics(spec, *stated.value), stated.origin, True)
        return KnownInput(spec)
    port = model.quantized_input()
    shown = ranges.shown_by_the_model(file, model, port, spec.shape[2:] == (3,))
    own = _in_the_files(file, spec, port, shown)
    if has_flags:
        given = _from_flags(spec, options, own.value.bgr if own else file.stated.is_bgr)
        origin = FLAGS
        if own and not np.allclose(ranges.ends_of(own.value), ranges.ends_of(range_of(given)), 0.01, 0.02):
            origin += f", in place of {as_flags(feeding(spec, own.value))} from {own.origin}"
        is_deep = spec.pixels is not None and spec.pixels.depth is not None  # where white lies is only a guess then
        return KnownInput(given, origin, True, None if is_deep else ranges.refusal(given, port, own))
    is_prepared = spec.pixels and spec.pixels.depth is None and not (port and ranges.fault_of(range_of(spec), port))
    if spec.pixels and is_prepared and not (own and own.is_sure):
        return KnownInput(
            structs.replace(spec, bgr=options.model_order == "bgr" and not spec.pixels.bgr), "the samples"
        )
    if own is None:
        return KnownInput(None)
    pixels = _in_order(own.value, options.model_order == "bgr") if options.model_order else own.value
    return KnownInput(feeding(spec, pixels), own.origin, own.is_sure)


def _own_statistics(spec: Input, raws: Sequence[np.ndarray]) -> Input:
    channels = spec.shape[2] if len(spec.shape) == 3 else 1
    planes = (raw.reshape(-1, channels).T.astype(np.float64, order="C") for raw in raws)
    mean, square = np.mean([(plane.mean(1), np.square(plane).mean(1)) for plane in planes], axis=0)
    return with_statistics(spec, mean.round(4), np.sqrt(np.maximum(square - mean**2, 1e-6)).round(4))


def usual_guesses(spec: Input, port: Port | None, raws: Sequence[np.ndarray]) -> list[Guess]:
    """The ranges that training code gives such pictures, the likeliest first."""
    guesses = [Guess("the values as they are", spec)] if spec.pixels else []
    if port is not None:
        guesses.append(Guess("the 8-bit input's whole range", feeding(spec, ranges.whole_range(port))))
    guesses += [Guess(name, feeding(spec, pixels)) for name, pixels in ranges.COMMON.items()]
    if spec.pixels and spec.pixels.depth:  # 12 bits are often scaled as if they were 16, or by their greatest value
        high = float(max(raw.max() for raw in raws))
        divisors = [white for white in (*WHITES, high) if white >= 0.9 * high > 1] + [257] * (high > 255)
        guesses += [Guess(f"x / {divisor:g}", with_statistics(spec, 0, divisor), _RARE) for divisor in divisors]
    if spec.shape[2:] == (3,):
        guesses += [Guess(name, feeding(spec, pixels), _RARE) for name, pixels in ranges.FOR_COLOUR.items()]
    return [*guesses, Guess("the data's own mean and std", _own_statistics(spec, raws), _RAREST)]


def in_channel_orders(guesses: list[Guess], order: str | None, are_stated: bool = False) -> list[Guess]:
    """With each guess's twin in the other channel order, and then only those in `order`. No input comes twice.

    Stated statistics are in the model's order already. The others follow their colours.
    """
    spec, step = guesses[0].input, 1 if are_stated else -1

    def twin(guess: Guess) -> Guess:
        own = guess.input
        swapped = structs.replace(own, bgr=not own.bgr, mean=own.mean[::step], std=own.std[::step])
        return Guess(f"{guess.name}, in {'BGR' if swapped.bgr else 'RGB'}", swapped, _RAREST)

    if spec.resize and spec.shape[2:] == (3,) and not (spec.pixels and spec.pixels.bgr):
        both = [*guesses, *map(twin, guesses)]
        guesses = [guess for guess in both if order in (None, "bgr" if guess.input.bgr else "rgb")]
    distinct: dict[Input, Guess] = {}
    for guess in guesses:
        distinct.setdefault(guess.input, guess)
    return list(distinct.values())


@dataclass(frozen=True)
class Attempt:
    guess: Guess
    order: str
    outputs: np.ndarray  # for each of the samples' classes, the model's output that stands for it
    hits: np.ndarray
    leads: np.ndarray  # of each answer's logit over the next; zeros where the model shows no logits
    chance: float  # the accuracy of the same answers, shuffled
    rival: Guess | None = None  # which may well be much better, for all that so few samples show

    @property
    def accuracy(self) -> float:
        return float(self.hits.mean())

    @property
    def is_near_chance(self) -> bool:
        """It has come less than a quarter of the way from guessing to being always right."""
        return self.accuracy < _EASY and self.accuracy - self.chance < (1 - self.chance) / 4

    @property
    def is_useless(self) -> bool:
        """Surely. Where one class is most of the samples, or there are many classes, a sound model is near chance."""
        is_sure = len(self.hits) >= _FEWEST_TO_JUDGE or self.accuracy + len(self.hits) ** -0.5 < _CONVINCING
        return is_sure and self.is_near_chance and self.accuracy < min(_CONVINCING, 2 * self.chance + _TOLERABLE_LOSS)

    @property
    def beats_chance(self) -> bool:
        error = math.sqrt(self.chance * (1 - self.chance) / len(self.hits))
        return not self.is_near_chance and self.accuracy > self.chance + 2 * error

    @property
    def steadiness(self) -> float:
        """The mean lead of the right class, in its standard deviations."""
        margins = np.where(self.hits, self.leads, -self.leads)
        return float(margins.mean() / (margins.std() + 1e-9))

    def lead_over(self, other: "Attempt") -> float:
        return (int(self.hits.sum()) - int(other.hits.sum())) / math.sqrt(max(1, (self.hits != other.hits).sum()))

    def may_beat(self, other: "Attempt") -> bool:
        error = math.sqrt((self.hits != other.hits).sum()) / len(self.hits)
        return self.accuracy + 2 * error > other.accuracy + _TOLERABLE_LOSS

    def is_more_at_home_than(self, other: "Attempt") -> bool:
        """Easy classes survive a wrong range, but their leads become uneven, or absurdly large."""
        if other.accuracy < _EASY or (self.order, self.guess.input.bgr) != (other.order, other.guess.input.bgr):
            return False
        is_saturated, other_is = (np.median(one.leads) > _SATURATED for one in (self, other))
        if is_saturated != other_is:
            return bool(other_is) and self.steadiness > other.steadiness / _STEADIER
        return self.steadiness > other.steadiness * _STEADIER


def _winner(tries: list[Attempt]) -> Attempt:
    """The earlier, and so likelier, try stands until a later one beats it by more than chance would."""
    best = tries[0]
    for other in tries[1:]:
        margin = max(other.guess.margin, 0 if other.order in (tries[0].order, best.order) else _OTHER_ORDER)
        lead = other.lead_over(best)
        if lead > margin or (lead > -1 and margin < OVERRULING and other.is_more_at_home_than(best)):
            best = other
    return best


class GuessTester:
    """`truth` numbers the classes of `raws` by the first of `orders`."""

    def __init__(
        self, model: Classifier, orders: dict[str, list[str]], raws: Sequence[np.ndarray], truth: np.ndarray
    ) -> None:
        graph, self._shows_logits = model.graph, model.logits is not None
        self._runner = open_runner(graph.content if model.logits is None else graph.stage(graph.input, [model.logits]))
        self._cheap_runs = _CHEAP_WORK / max(work_of(graph), 1)
        self._raws, self._truth, self._classes = raws, truth, model.classes
        places = {name: {label: number for number, label in enumerate(order)} for name, order in orders.items()}
        first = next(iter(orders.values()))
        self._orders = {name: np.array([place[label] for label in first]) for name, place in places.items()}
        self._answers: dict[object, list[tuple[int, float]]] = {}  # for each input so far, with their leads

    def _answers_of(self, guess: Guess, count: int) -> tuple[np.ndarray, np.ndarray]:
        answers, runner = self._answers.setdefault(guess.input, []), self._runner
        fill = bind_input(guess.input, runner.input)
        for raw in self._raws[len(answers) : count]:
            fill((raw[..., ::-1] if guess.input.bgr else raw).ravel())
            runner.invoke()
            values = np.nan_to_num(runner.outputs[0].real().ravel().astype(np.float64), posinf=1e30, neginf=-1e30)
            scores = as_logits(values, not self._shows_logits)
            second, best = np.partition(scores, -2)[-2:]
            answers.append((int(scores.argmax()), best - second if self._shows_logits else 0.0))
        classes, leads = np.transpose(answers[:count])
        return classes.astype(int), leads

    def _tries(self, guess: Guess, count: int, by_answers: bool = False) -> list[Attempt]:
        """`by_answers` gives each class the output that its samples get most often, if no two then share one."""
        (answers, leads), truth, orders = self._answers_of(guess, count), self._truth[:count], self._orders
        if by_answers:
            if len(truth) < 4 * self._classes or len(set(truth.tolist())) < self._classes:
                return []
            commonest = np.array([np.bincount(answers[truth == own]).argmax() for own in range(self._classes)])
            orders = {_BY_ANSWERS: commonest} if len(set(commonest.tolist())) == self._classes else {}
        shares = np.bincount(answers, minlength=self._classes) / len(answers)
        return [
            Attempt(guess, name, outputs, answers == outputs[truth], leads, float(shares[outputs[truth]].mean()))
            for name, outputs in orders.items()
        ]

    def _best(self, guesses: list[Guess], count: int) -> Attempt:
        """Its order is none of the usual ones only if that is far better."""
        by_order = zip(*(self._tries(guess, count) for guess in guesses), strict=True)
        usual = [one for tries in by_order for one in tries]
        best = _winner(usual)
        unusual = [one for guess in guesses for one in self._tries(guess, count, True) if one.accuracy > _CONVINCING]
        if unusual and _winner(unusual).lead_over(best) > _UNUSUAL_ORDER:
            best = _winner(unusual)
        alike = [one for one in usual if (one.order, one.guess.input.bgr) == (best.order, best.guess.input.bgr)]
        rivals = [one for one in alike if one.may_beat(best) and not one.guess.is_near(best.guess)]
        return replace(best, rival=max(rivals, key=lambda one: one.accuracy).guess if rivals else None)

    def run(self, guesses: list[Guess], most: int | None = None) -> Attempt:
        """The best try, on at most `most` samples. A slow model gets only as many as it takes to leave no doubt."""
        total = min(most or len(self._raws), len(self._raws))
        fewest = max(_FEWEST, _FEWEST_OF_A_CLASS * self._classes) if 4 * self._classes <= total else _FEWEST
        alive, count, runs = guesses, 0, 0
        while True:
            more = min(max(count // 2, _FIRST_ROUND), total - count)
            count, runs = count + more, runs + more * len(alive)
            bests = [max(self._tries(guess, count), key=lambda one: one.accuracy) for guess in alive]
            leader = max(bests, key=lambda one: one.accuracy)
            if leader.accuracy > _CONVINCING:
                alive = [one.guess for one in bests if leader.lead_over(one) < OVERRULING]
            if count == total or (count >= fewest and runs > self._cheap_runs):
                best = self._best(alive, count)
                if count == total or best.rival is None:
                    return best
