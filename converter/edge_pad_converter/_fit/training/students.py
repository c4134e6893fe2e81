"""What can be trained: a copy of the model on a smaller picture, and a narrow new network, which suits any model."""

import itertools
import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from edge_pad_converter._fit.training.views import shrink
from edge_pad_converter._graph import Classifier, Layer, NotCovered, Shape, lift, products_in, shapes_in, work_of

_LARGE_SIDE = 64  # from here, a new network has too much to learn and a copy is the better start
_SCALE = 0.29  # of a copy's sides
_SMALLEST_SIDE = 48  # unless that is more than half the side
_SMALLEST_GRID = 3  # a copy ends before its pictures get smaller than this: the layers after that hold most weights
_WIDTHS = (8, 16, 24, 32, 48)  # of a new network's first blocks, and what each halving of the grid adds
_GROWTH = 550  # its multiplications, for each root of the model's
_WIDEST = 96
_LAST_GRID = 5
# In training, a value in memory takes about as long as this many multiplications. A new network normalises each.
_WORK_PER_VALUE, _WORK_PER_NORMALISED_VALUE = 80, 130
_BACKWARD = 0.7  # the part of a layer's time that is saved where it is not trained
_WORK_PER_LAYER = 3_000_000  # and starting the ops of one layer, whatever their size


@dataclass(frozen=True)
class Student:
    name: str
    layers: list[Layer]  # they take the real values of the model's input, with the channels last
    sample: Shape
    sizes: list[Shape]  # through which a picture shrinks on its way in
    is_copy: bool  # or else its weights are random
    kept: int = 0  # its first layers, which are not trained

    @property
    def products(self) -> int:
        return products_in(self.layers, self.sample)[-1]

    @property
    def batch(self) -> int:
        return 32 if self.is_copy else 64

    @property
    def step_work(self) -> int:
        """Of training on one batch, in multiplications of the forward pass."""
        each = _WORK_PER_VALUE if self.is_copy else _WORK_PER_NORMALISED_VALUE
        values = np.cumsum([math.prod(shape) for shape in shapes_in(self.layers, self.sample)])
        work = np.array(products_in(self.layers, self.sample)) + each * values
        return int(self.batch * (work[-1] - _BACKWARD * work[self.kept])) + _WORK_PER_LAYER * len(self.layers)


def _through(size: Shape, shape: Shape) -> list[Shape]:
    """One bilinear step skips pixels where it shrinks by more than half, so a first one goes to twice the size."""
    doubled = tuple(2 * side for side in size)
    return [doubled, size] if doubled[0] < shape[0] and doubled[1] < shape[1] else [size]


def _smaller(shape: Shape, scale: float) -> Shape:
    return tuple(16 * round(max(side * scale, min(_SMALLEST_SIDE, side / 2)) / 16) for side in shape[:2])


def grid_cuts(layers: list[Layer], shapes: list[Shape]) -> list[int]:
    """The values that are grids and carry all that later layers need. A padded one only seems to be a larger grid."""
    last_use = {index: position for position, layer in enumerate(layers) for index in layer.inputs}
    needed_until = itertools.accumulate((last_use.get(value, 0) for value in range(len(layers))), max)
    ends = [end for end, until in enumerate(needed_until, 1) if until < end < len(shapes)]
    return [end for end in ends if len(shapes[end]) == 3 and layers[end - 1].kind != "pad"]


def copy_of(model: Classifier, shape: Shape, channels_first: bool) -> Student:
    """For a model that takes pictures of this shape. Raises NotCovered."""
    pictures = [cut for cut in model.graph.cuts if len(cut.shape) == 4 and min(cut.shape[1:3]) > 1]
    if not pictures:
        raise NotCovered("no convolutions")
    size = _smaller(shape, _SCALE)
    layers, sample = lift(model.graph, pictures[-1].tensor, channels_first), (*size, shape[2])
    shapes = shapes_in(layers, sample)
    ends = [end for end in grid_cuts(layers, shapes) if min(shapes[end][:2]) >= _SMALLEST_GRID]
    # Blocks widen and narrow again. The narrow end of the last one is cheaper to reach, and says as much.
    last_grid = [end for end in ends if shapes[end][:2] == shapes[ends[-1]][:2]]
    sums = [end for end in last_grid if layers[end - 1].kind == "add"]
    if not ends or not products_in(layers, sample)[ends[-1]]:
        raise NotCovered("a picture size that is built in")
    layers = layers[: (sums or ends)[-1]]
    # The layers on the large grids take most of training's time, and gain least from it.
    kept = next(end for end in ends if shapes[end][0] <= 2 * shapes[ends[-1]][0]) - 1
    return Student(f"trained-{size[1]}x{size[0]}", layers, sample, _through(size, shape), is_copy=True, kept=kept)


def _narrow_layers(examples: np.ndarray, width: int, rng: np.random.Generator) -> list[Layer]:
    """Strided convolutions until the grid is small. All but the first have residual ones behind them."""
    sample = examples.shape[1:]
    # A sequence's channels may have any units. A picture's are alike, and one number for all of them is quicker.
    axes = (0, 1) if len(sample) == 2 else None
    centre, spread = (np.array(f(examples, axes), np.float32, ndmin=1) for f in (np.mean, np.std))
    layers = [Layer("constant", (), centre), Layer("sub", (0, 1))]
    layers += [Layer("constant", (), 1 / np.where(spread > 0, spread, np.float32(1))), Layer("mul", (2, 3))]
    if len(sample) == 2:
        layers.append(Layer("reshape", (len(layers),), numbers=(sample[0], 1, sample[1])))

    def shape() -> Shape:
        return shapes_in(layers, sample)[-1]

    def halving() -> Shape:
        return tuple(2 if side > _LAST_GRID else 1 for side in shape()[:2])

    def convolve(channels: int, stride: Shape, activation: Literal["relu"] | None, window: Shape = ()) -> None:
        *sides, inputs = shape()
        window = tuple(map(min, sides, window or ((3, 3) if min(sides) > 1 else (5, 5))))
        weights = rng.normal(0, math.sqrt(2 / (math.prod(window) * inputs)), (*window, inputs, channels))
        weights, bias = weights.astype(np.float32), np.zeros(channels, np.float32)
        layers.append(Layer("conv", (len(layers),), weights, bias, activation, window, stride))

    (rows, columns, channels), stride, first = shape(), halving(), 8 * math.ceil(width * 3 / 32)
    # Kernels take as long for one or three channels as for eight, so two columns go in as one with twice as many.
    if stride[1] == 2 and columns % 2 == 0:
        layers.append(Layer("reshape", (len(layers),), numbers=(rows, columns // 2, 2 * channels)))
        convolve(first, (stride[0], 1), "relu", (4, 2))
    else:
        convolve(first, stride, "relu", (4, 4))
    for level in itertools.count(1):
        convolve(min(level * width, _WIDEST), halving(), "relu")
        for _ in range(2 if level == 1 else 1):
            convolve(shape()[-1], (1, 1), None)
            layers.append(Layer("add", (len(layers) - 1, len(layers)), activation="relu"))
        if max(halving()) == 1:
            break
    return layers


def is_large_picture(shape: Shape) -> bool:
    return len(shape) == 3 and shape[2] <= 4 and min(shape[:2]) >= _LARGE_SIDE


def new_network(model: Classifier, examples: np.ndarray, seed: int) -> Student:
    """`examples` are a few inputs as real values, with the channels last. Raises NotCovered.

    It grows with the root of the model's size, since a larger one would not learn enough in the time.
    """
    work, shape = work_of(model.graph), examples.shape[1:]
    if len(shape) not in (2, 3):
        raise NotCovered("the samples are not pictures, spectrograms or sequences")
    sizes = _through(_smaller(shape, 0), shape) if is_large_picture(shape) else []
    small = np.array([shrink(example, sizes) for example in examples])
    students = [
        Student("trained", _narrow_layers(small, width, np.random.default_rng(seed)), small.shape[1:], sizes, False)
        for width in _WIDTHS
    ]
    affordable = [student for student in students if student.products < work / 4]
    if not affordable:
        raise NotCovered("the model is hardly larger than a preview would be")
    wanted = [student for student in affordable if student.products <= _GROWTH * math.sqrt(work)]
    return wanted[-1] if wanted else affordable[0]
