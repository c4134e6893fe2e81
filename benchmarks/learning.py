"""The learner alone, on principal components. Rivals are tuned on `val`; everything is reported on `test`."""

import itertools
import time
import tracemalloc
import warnings
from functools import partial

import numpy as np
from matplotlib.figure import Figure
from sklearn.decomposition import PCA
from sklearn.neural_network import MLPClassifier

from benchmarks import publish, teaching
from benchmarks.suite import Result, Suite
from edge_pad import Learner
from models import datasets
from models.datasets import Labelled

SEEDS = range(3)

_COUNTS = (100, 200, 500, 1000, 2000, 5000, 10_000)
_SHOTS = (5, 10, 20)
_RATES = (1e-3, 3e-3, 1e-2, 3e-2)


def _components(suite: Suite, name: str) -> list[Labelled]:
    """train, val and test as 50 principal components, scaled together to a mean variance of 1."""
    splits = [datasets.load(name, split, suite.data) for split in ("train", "val", "test")]
    flat = [x.reshape(len(x), -1).astype(np.float32) for x, _ in splits]
    pca = PCA(50, random_state=0).fit(flat[0][:: len(flat[0]) // 10_000])
    return [
        (pca.transform(x) / np.sqrt(pca.explained_variance_.mean()), y) for x, (_, y) in zip(flat, splits, strict=True)
    ]


def _one_pass(learner: Learner | MLPClassifier, train: Labelled, seed: int, *judges: Labelled) -> list[list[float]]:
    """The accuracy on each judge after each count of samples."""
    order, curve = np.random.default_rng(seed).permutation(len(train[1])), []
    for start, end in itertools.pairwise((0, *_COUNTS)):
        learner.partial_fit(train[0][order[start:end]], train[1][order[start:end]], classes=range(10))
        curve.append([learner.score(*judge) for judge in judges])
    return curve


def _best_on_val(runs: np.ndarray) -> list[float]:
    """From (settings, seeds, points, val and test): at each point, the test accuracy of the best setting there."""
    means = runs.mean(1)
    return means[means[..., 0].argmax(0), np.arange(means.shape[1]), 1].tolist()


def _curves(suite: Suite, name: str) -> Result:
    (train, val, test), result = _components(suite, name), {}
    kinds: dict[str, Result] = {
        "100 units": {"hidden": (100,)},
        "100 units, frozen": {"hidden": (100,), "frozen": True},
        "no hidden layer": {},
    }
    for title, options in kinds.items():
        runs = [_one_pass(Learner(**options, seed=seed).prepare(train[0][::100]), train, seed, test) for seed in SEEDS]
        result[title] = np.mean(runs, axis=0)[:, 0].tolist()
    adam = partial(MLPClassifier, (100,), shuffle=False)
    result["100 units, Adam"] = _best_on_val(
        np.array(
            [
                [
                    _one_pass(
                        adam(learning_rate_init=rate, batch_size=batch, random_state=seed), train, seed, val, test
                    )
                    for seed in SEEDS
                ]
                for rate, batch in itertools.product(_RATES, (1, 4, 16))
            ]
        )
    )
    return result


def _deep(suite: Suite) -> Result:
    (x, y), val, test = _components(suite, "mnist")
    draws = [[teaching.few(y, shots, seed) for shots in _SHOTS] for seed in SEEDS]
    ours = [
        [Learner((50,) * 7, seed=seed).fit(x[rows], y[rows]).score(*test) for rows in draws[seed]] for seed in SEEDS
    ]

    def adam(rate: float, seed: int, rows: np.ndarray) -> list[float]:
        net = MLPClassifier((50,) * 7, learning_rate_init=rate, batch_size=16, max_iter=50, random_state=seed)
        return [net.fit(x[rows], y[rows]).score(*val), net.score(*test)]

    runs = np.array([[[adam(rate, seed, rows) for rows in draws[seed]] for seed in SEEDS] for rate in _RATES])
    return {
        "7 layers of 50 units, one pass": np.mean(ours, axis=0).tolist(),
        "The same widths, Adam, 50 epochs": _best_on_val(runs),
    }


def _positives_found(x: np.ndarray, y: np.ndarray, digit: int, seed: int, rule: str) -> int:
    """From a pool of 2,000 with 3% positives, starting with one known sample of each kind."""
    rng = np.random.default_rng([seed, digit])
    positives, negatives = (rng.permutation(np.flatnonzero((y == digit) == side)) for side in (True, False))
    pool, known = np.concatenate([positives[1:61], negatives[1:1941]]), [positives[0], negatives[0]]
    learner, found = Learner(seed=seed).prepare(x[pool]).partial_fit(x[known], [True, False]), 0
    for _ in range(100):
        offered = rng.permutation(pool)[:300]
        chosen = offered[0 if rule == "random" else learner.pick(x[offered], 1, rule=rule)[0]]
        learner.partial_fit(x[[chosen]], [y[chosen] == digit])
        pool, found = pool[pool != chosen], found + int(y[chosen] == digit)
    return found


def _active(suite: Suite) -> Result:
    x, y = _components(suite, "mnist")[0]
    trials = list(itertools.product(range(10), SEEDS))
    return {
        rule: np.mean([_positives_found(x, y, *trial, rule) for trial in trials])
        for rule in ("random", "bald", "margin")
    }


def _update_cost(hidden: tuple[int, ...]) -> list[object]:
    rng = np.random.default_rng(0)
    x, y = rng.standard_normal((500, 1280), np.float32), rng.integers(10, size=500)
    learner, times, sizes = Learner(hidden).partial_fit(x[:50], y[:50]), [], []
    for row in range(500):
        start = time.perf_counter()
        learner.partial_fit(x[row : row + 1], y[row : row + 1])
        times.append(time.perf_counter() - start)
    tracemalloc.start()
    for _ in range(5):
        learner.partial_fit(x, y)
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    return [hidden[0] if hidden else "none", f"{1e3 * np.mean(times):.2f} ms", f"{(sizes[-1] - sizes[0]) / 1e3:.0f} KB"]


def _fit_seconds(classes: int) -> str:
    rng = np.random.default_rng(0)
    y = np.arange(5 * classes) % classes
    x = rng.standard_normal((classes, 64))[y] + rng.normal(0, 0.3, (len(y), 64))
    start = time.perf_counter()
    Learner().fit(x, y)
    return f"{time.perf_counter() - start:.2f} s"


def _percents(result: Result, columns: list[int]) -> list[list[str]]:
    return [[title, *(f"{100 * values[column]:.1f}" for column in columns)] for title, values in result.items()]


def run(suite: Suite) -> None:
    warnings.filterwarnings("ignore", module="sklearn")  # Adam is stopped early on purpose
    figure, shown = Figure((10, 3.6), layout="constrained"), [_COUNTS.index(n) for n in (100, 500, 2000, 10_000)]
    for axes, name, title in zip(figure.subplots(1, 2), ("mnist", "cifar10"), ("MNIST", "CIFAR-10"), strict=True):
        curves = suite.kept(f"{name}.curves", partial(_curves, suite, name))
        publish.table(
            f"curve-{name}", [f"{title}, samples", *(f"{_COUNTS[n]:,}" for n in shown)], _percents(curves, shown)
        )
        axes.semilogx(_COUNTS, 100 * np.transpose(list(curves.values())), "o-", markersize=3, label=list(curves))
        axes.set(title=title, xlabel="samples, each seen once", ylabel="test accuracy, %")
        axes.legend(frameon=False)
    publish.figure("learning", figure)
    deep = suite.kept("deep", partial(_deep, suite))
    publish.table("deep", ["MNIST, samples a class", *map(str, _SHOTS)], _percents(deep, [0, 1, 2]))
    found = suite.kept("active", partial(_active, suite))
    publish.table(
        "active", ["", *found], [["Positives among 100 labels", *(f"{count:.1f}" for count in found.values())]]
    )
    heading = ["Hidden units", "One update at 1,280 features", "Growth in memory over 2,000 updates"]
    publish.table("update", heading, [_update_cost(hidden) for hidden in ((), (100,))])
    counts = (300, 3000, 30_000)
    row = ["`fit`, five samples a class, 64 features", *map(_fit_seconds, counts)]
    publish.table("classes", ["Classes", *(f"{count:,}" for count in counts)], [row])
    teaching.run(suite)
