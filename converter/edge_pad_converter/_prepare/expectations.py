"""What the model expects: its pixel range, its channel order and the order of its classes.

Each comes from a flag, from the model's files or from labelled samples. Where none of them tells, it is asked for.
"""

from dataclasses import dataclass, replace

import numpy as np

from edge_pad._base import EdgePadError, some
from edge_pad._format import Input
from edge_pad_converter._graph import Classifier
from edge_pad_converter._model_files import USUAL_SIZE, ModelFile
from edge_pad_converter._prepare import guesses, ranges
from edge_pad_converter._prepare.guesses import Attempt, Guess, GuessTester, KnownInput
from edge_pad_converter._prepare.options import Options
from edge_pad_converter._prepare.split import Subset
from edge_pad_converter._prepare.units import is_picture

_TRIAL_SAMPLES = 400
_SECOND_OPINION = 96  # samples on which the usual ranges are tried against a stated one that does poorly
_GOOD_ACCURACY = 0.8  # at which a stated range gets none
_DOUBTING = 2.0  # standard errors by which a usual range must beat one that the model itself shows
_USUAL_FLAGS = """
  --mean 127.5 --std 127.5   -1 to 1: MobileNet V1 and V2, Inception, Teachable Machine
  --std 255                  0 to 1: models trained on x / 255, Ultralytics, most of Edge Impulse's
  --std 1                    0 to 255: EfficientNet, MobileNetV3, and arrays that are to go in as they are
  --std 1 --model-order bgr  Custom Vision's TensorFlow exports, but rgb if the domain's name ends in [S1]
  --mean 123.675,116.28,103.53 --std 58.395,57.12,57.375   ImageNet's: torchvision, timm
"""


@dataclass(frozen=True)
class Expectations:
    input: Input
    origins: dict[str, str]  # for each thing that was found out, where it came from
    outputs: np.ndarray | None = None  # for each class as it was numbered so far, the model's output for it


def _origins(file: ModelFile, known: KnownInput, options: Options, chosen: Input) -> dict[str, str]:
    origins = {"pixel range" if chosen.resize else "mean and std": known.origin} if known.origin else {}
    stated = file.stated.bgr
    if stated and chosen.resize and chosen.shape[2:] == (3,):
        is_overruled = options.model_order and stated.value != (options.model_order == "bgr")
        other = f"--model-order, in place of {'BGR' if stated.value else 'RGB'} from "
        origins["channel order"] = (other if is_overruled else "") + stated.origin
    return origins


def expect_without_labels(file: ModelFile, model: Classifier, spec: Input, options: Options, hint: str) -> Expectations:
    """Nothing could show a wrong guess, so none is made. `hint` ends the message that asks for the pixel range."""
    known = guesses.known_input(file, model, spec, options)
    if known.refusal:
        raise known.refusal
    if known.input is None:
        raise EdgePadError(
            "The model's pixel range must be given: its files do not say it, and a wrong one spoils the answers in "
            f"silence. Give the one that it was trained with.{_USUAL_FLAGS}{hint}".strip()
        )
    return Expectations(known.input, _origins(file, known, options, known.input))


def require_known_size(file: ModelFile) -> None:
    if file.stated.size == USUAL_SIZE:
        raise EdgePadError(
            "The model takes pictures of any size, and its files do not say which it was trained at. Give that one, "
            "as in --size 224."
        )


def _best_attempt(tester: GuessTester, known: KnownInput, usual: list[Guess], order: str | None) -> Attempt:
    """What is stated stands unless the samples overrule it. What is absurd must beat all else."""
    own = [Guess("as stated" if known.is_stated else known.origin, known.input)] if known.input else []
    if known.refusal or known.input is None:
        return tester.run(guesses.in_channel_orders(usual + own, order))
    if not known.is_stated:
        return tester.run(guesses.in_channel_orders(own + [replace(guess, margin=_DOUBTING) for guess in usual], order))
    best = tester.run(guesses.in_channel_orders(own, order, are_stated=True))
    if best.accuracy >= _GOOD_ACCURACY or not usual:
        return best
    rivals = [best.guess, *guesses.in_channel_orders(usual, order)]
    rival = tester.run([replace(guess, margin=guesses.OVERRULING) for guess in rivals], _SECOND_OPINION)
    return best if rival.guess.input == best.guess.input else tester.run([rival.guess])


def _check_flags(best: Attempt, known: KnownInput, from_arrays: bool, options: Options) -> None:
    chosen = best.guess.input
    if known.input and known.origin.startswith(guesses.FLAGS) and not known.has_range_of(chosen):
        raise known.refusal or EdgePadError(
            f"The labelled samples speak against {ranges.as_flags(known.input)}. With {ranges.as_flags(chosen)} the "
            f"model does far better, and gets {best.accuracy:.0%} right. Give those, or leave both out."
        )
    was_bgr = known.input is not None and known.input.bgr
    if from_arrays and chosen.bgr and not (options.model_order or was_bgr or ranges.range_of(chosen) == ranges.CAFFE):
        raise EdgePadError(
            "The model does better with the arrays' channels reversed. If it takes BGR, give --model-order bgr. If it "
            "is the arrays that are BGR, as OpenCV's are, convert x[..., ::-1] instead."
        )


def _check_accuracy(best: Attempt, needed: list[str]) -> None:
    """`needed` are the things that only the samples could tell."""
    found = f"The model gets {best.accuracy:.0%} of {len(best.hits)} samples right, and guessing gets {best.chance:.0%}"
    if needed and not best.beats_chance:
        raise EdgePadError(
            f"{found}, so they show too little. Give {' and '.join(needed)}, or more samples of each class. Check too "
            "that the samples suit the model."
        )
    if best.is_useless:
        raise EdgePadError(
            f"{found}. Check the order of the names (--labels), the pixel range, and that the samples suit the model. "
            "To convert it all the same, give the samples without their classes."
        )


def infer_preprocessing(
    file: ModelFile, model: Classifier, spec: Input, fitting: Subset, orders: dict[str, list[str]], may_reorder: bool,
    options: Options,
) -> Expectations:  # fmt: skip
    """`fitting` has labels, and numbers its classes by the first of `orders`. Stated names are never reordered."""
    labels = next(iter(orders.values()))
    positions, raws = zip(*fitting.samples.read(spec, fitting.positions[:_TRIAL_SAMPLES]), strict=True)
    known, truth = guesses.known_input(file, model, spec, options), fitting.truth(np.array(positions))
    assert truth is not None
    usual = guesses.usual_guesses(spec, model.quantized_input(), raws) if is_picture(spec) else []
    order = options.model_order or ("bgr" if known.input is None and file.stated.is_bgr else None)
    best = _best_attempt(GuessTester(model, orders, raws, truth), known, usual, order)
    _check_flags(best, known, isinstance(fitting.samples.get(positions[0]), np.ndarray), options)

    names, chosen = [labels[number] for number in np.argsort(best.outputs)], best.guess.input
    if best.order not in orders and not may_reorder:
        raise EdgePadError(
            f"The order of the classes seems wrong: by the model's answers it is {some(names, 20)}, which gets "
            f"{best.accuracy:.0%} right. Give the names in that order as --labels, or correct the samples' classes."
        )
    if known.input is None and best.rival:
        raise EdgePadError(
            f"{len(best.hits)} samples are too few to show the pixel range. It may be {best.guess.name} "
            f"({ranges.as_flags(chosen)}) or {best.rival.name} ({ranges.as_flags(best.rival.input)}). Give the one "
            "that the model was trained with, or more samples."
        )
    needed = {
        "the pixel range (--mean, --std)": known.input is None or known.refusal,
        "the picture size (--size)": file.stated.size == USUAL_SIZE,
        "the order of the classes (--labels)": may_reorder and best.is_near_chance,
    }
    _check_accuracy(best, [what for what, is_needed in needed.items() if is_needed])

    origins = _origins(file, known, options, chosen)
    evidence = f"the labelled samples ({best.guess.name}: {best.accuracy:.0%} right)"
    if chosen != known.input:
        is_only_swapped = known.has_range_of(chosen)
        overruled = f", in place of that from {known.origin}" if known.is_stated and not is_only_swapped else ""
        origins.pop("channel order", None)
        origins["channel order" if is_only_swapped else "pixel range"] = evidence + overruled
    if may_reorder:
        origins["class names"] = f"the samples, {best.order}"
    return Expectations(chosen, origins, best.outputs)
