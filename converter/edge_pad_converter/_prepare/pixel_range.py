"""Which normalisation does the model expect? A wrong one fails silently, so with labels we try the usual ones."""

import math
from collections.abc import Sequence

import msgspec
import numpy as np

from edge_pad._base import EdgePadError, log
from edge_pad._engine import Port, Runner, bind_input, bind_output
from edge_pad._format import Input
from edge_pad_converter._graph import Classifier

TRIAL_SAMPLES = 400
_HEAT = 64  # samples that every range gets; those far behind drop out

Statistics = float | Sequence[float]


def with_statistics(spec: Input, mean: Statistics, std: Statistics, bgr: bool = False) -> Input:
    means, stds = (tuple(np.ravel(values).astype(float).tolist()) for values in (mean, std))
    if not {len(means), len(stds)} <= {1, spec.shape[-1]}:
        raise EdgePadError(f"--mean and --std take one value, or one for each of the {spec.shape[-1]} channels.")
    if not np.isfinite([*means, *stds]).all() or min(stds) <= 0:
        raise EdgePadError("--mean must be finite, and --std above zero.")
    return msgspec.structs.replace(spec, mean=means, std=stds, bgr=bgr)


def _usual_ranges(spec: Input, port: Port, raws: Sequence[np.ndarray]) -> dict[str, Input]:
    """The first is the one to take when nothing speaks for another."""
    low, high = min(raw.min() for raw in raws), max(raw.max() for raw in raws)
    if spec.resize is None or low < 0 or high > 255:
        return {"the values as they are": spec}
    top = 1.0 if high <= 1 and raws[0].dtype != np.uint8 else 255.0
    ranges = {}
    if port.array.dtype.itemsize == 1 and top == 255:
        lowest = (np.iinfo(port.array.dtype).min - port.zero) * port.scale
        ranges["the input's whole 8-bit range"] = with_statistics(spec, -lowest / port.scale + 0, 1 / port.scale)
    ranges[f"0 to {top:.0f}"] = spec
    ranges["0 to 255"] = with_statistics(spec, 0, top / 255)
    ranges["0 to 1"] = with_statistics(spec, 0, top)
    ranges["-1 to 1"] = with_statistics(spec, top / 2, top / 2)
    if spec.shape[2:] == (3,):
        mean, std = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
        ranges["ImageNet's mean and std"] = with_statistics(spec, top * mean, top * std)
        caffe = np.array([103.939, 116.779, 123.68]) * top / 255
        ranges["BGR less ImageNet's mean"] = with_statistics(spec, caffe, top / 255, bgr=True)
    channels = spec.shape[2] if len(spec.shape) == 3 else 1
    moments = np.mean([[(raw.reshape(-1, channels) ** power).mean(0) for power in (1.0, 2.0)] for raw in raws], axis=0)
    spread = np.sqrt(np.maximum(moments[1] - moments[0] ** 2, 1e-6))
    ranges["the data's own mean and std"] = with_statistics(spec, moments[0].round(4), spread.round(4))
    return ranges


def _hits(model: Classifier, runner: Runner, spec: Input, raws: Sequence[np.ndarray], truth: np.ndarray) -> np.ndarray:
    fill, (read, _) = bind_input(spec, runner.input), bind_output(runner.outputs[0], model.kind == "probabilities")
    answers = []
    for raw in raws:
        fill((raw[..., ::-1] if spec.bgr else raw).ravel())
        runner.invoke()
        answers.append(read()[0])
    return np.array(answers) == truth


def choose_pixel_range(model: Classifier, spec: Input, raws: Sequence[np.ndarray], truth: np.ndarray | None) -> Input:
    runner = Runner(model.graph.content)
    ranges = _usual_ranges(spec, runner.input, raws)
    first = next(iter(ranges))
    if len(ranges) == 1:
        return spec
    if truth is None:
        log.warning(f"Without labels the pixel range cannot be checked. Assuming {first}; else give --mean and --std.")
        return ranges[first]
    heat = {name: _hits(model, runner, ranges[name], raws[:_HEAT], truth[:_HEAT]).mean() for name in ranges}
    hits = {
        name: _hits(model, runner, ranges[name], raws, truth) for name in heat if heat[name] > max(heat.values()) - 0.25
    }
    rates = heat | {name: hit.mean() for name, hit in hits.items()}
    best = max(hits, key=lambda name: hits[name].sum())
    # The plainer range wins unless the best one beats it by more than chance would (McNemar's test).
    chosen = next(n for n in hits if hits[best].sum() - hits[n].sum() <= 1.5 * math.sqrt((hits[best] != hits[n]).sum()))
    others = ", ".join(f"{name} {rate:.0%}" for name, rate in rates.items() if name != chosen)
    log.info(f"Pixel range: {chosen}, with {rates[chosen]:.0%} right (others: {others})")
    return ranges[chosen]


def warn_if_near_chance(answers: np.ndarray, truth: np.ndarray, classes: int) -> None:
    accuracy = float(np.mean(answers == truth))
    chance = float(np.bincount(answers, minlength=classes) @ np.bincount(truth, minlength=classes)) / len(truth) ** 2
    if accuracy < 0.95 and accuracy - chance < 0.25 * (1 - chance):
        log.warning(
            f"THE MODEL IS NEAR CHANCE: it gets {accuracy:.0%} of these samples right, and guessing gets {chance:.0%}. "
            "Check the pixel range (--mean, --std), the order of the labels (--labels), and that the data suits it."
        )
