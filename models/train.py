"""Train networks: `python -m models.train NAME... --data FOLDER --out FOLDER`."""

import argparse
import json
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import keras
import numpy as np

from models import architectures, datasets

BATCH = 64


@dataclass(frozen=True)
class Recipe:
    build: Callable[[], keras.Model]
    dataset: str
    epochs: int
    rate: float = 2e-3
    augment: bool = False


RECIPES = {
    "MA1": Recipe(architectures.ma1, "mnist", 5),
    "MA2": Recipe(architectures.ma2, "mnist", 3),
    "MA3": Recipe(architectures.ma3, "mnist", 6),
    "FMA1": Recipe(architectures.fma1, "fashion", 6),
    "CA1": Recipe(architectures.ca1, "cifar10", 10, 1e-3),
    "CA2": Recipe(architectures.ca2, "cifar10", 5),
    "CA3": Recipe(architectures.ca3, "cifar10", 3, 1e-3, augment=True),
    "LeNet-MNIST": Recipe(architectures.lenet, "mnist", 4),
    "LeNet-CIFAR5": Recipe(lambda: architectures.lenet(architectures.COLOUR, 5), "cifar5", 10, 1e-3, augment=True),
    "demo": Recipe(architectures.demo, "fashion", 6, 6e-3),
    "fixture": Recipe(architectures.fixture, "fashion", 1, 1e-2),
}


def batches(x: np.ndarray, y: np.ndarray, augment: bool) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Shuffled batches without end; `augment` mirrors half of the images."""
    rng = np.random.default_rng(0)
    while True:
        for rows in np.array_split(rng.permutation(len(x)), math.ceil(len(x) / BATCH)):
            images = x[rows].astype(np.float32)
            if augment:
                images[::2] = images[::2, :, ::-1]
            yield images, y[rows]


def train(recipe: Recipe, epochs: int, data: Path, bfloat16: bool) -> keras.Model:
    """The trained network in float32, without optimizer state."""
    x, y = datasets.load(recipe.dataset, "train", data)
    keras.utils.set_random_seed(0)
    keras.config.set_dtype_policy("mixed_bfloat16" if bfloat16 else "float32")
    model = recipe.build()
    model.layers[-1].dtype_policy = "float32"  # a bfloat16 softmax is too coarse for the loss
    steps = math.ceil(len(x) / BATCH)
    warm_up = steps * epochs // 10
    rate = keras.optimizers.schedules.CosineDecay(
        recipe.rate / 25, steps * epochs - warm_up, warmup_target=recipe.rate, warmup_steps=warm_up
    )
    model.compile(keras.optimizers.AdamW(rate, weight_decay=0.05), "sparse_categorical_crossentropy", metrics=["acc"])
    model.fit(batches(x, y, recipe.augment), steps_per_epoch=steps, epochs=epochs, shuffle=False, verbose=2)
    keras.config.set_dtype_policy("float32")
    plain = recipe.build()
    plain.set_weights(model.get_weights())
    return plain


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="+", choices=RECIPES)
    parser.add_argument("--data", type=Path, default=Path("data"), help="the folder that holds mnist/ and cifar10/")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--epochs", type=int, help="instead of each network's default")
    parser.add_argument("--bfloat16", action="store_true", help="faster on CPUs that have bfloat16 instructions")
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    for name in args.names:
        recipe = RECIPES[name]
        epochs = args.epochs or recipe.epochs
        model = train(recipe, epochs, args.data, args.bfloat16)
        model.save(args.out / f"{name}.keras")
        (args.out / f"{name}.json").write_text(json.dumps({"epochs": epochs}))
        x, y = datasets.load(recipe.dataset, "val", args.data)
        print(f"{name}: {np.mean(model.predict(x, verbose=0).argmax(1) == y):.2%} on val after {epochs} epochs")


if __name__ == "__main__":
    main()
