"""Network definitions. All take raw pixels from 0 to 255 and end in a softmax.

Table 1 of the paper gives layer widths only. Kernel sizes, pooling and dropout rates are our choice.
In the paper's networks, the layer named `prior` is the one whose activations its Table 4 scores.
"""

import keras
from keras import layers

GREY, COLOUR = (28, 28, 1), (32, 32, 3)


def _stack(name: str, shape: tuple[int, int, int], *body: layers.Layer) -> keras.Model:
    return keras.Sequential([keras.Input(shape), layers.Rescaling(1 / 127.5, -1), *body], name=name)


def _conv(width: int, size: int = 3, padding: str = "valid", strides: int = 1) -> layers.Layer:
    return layers.Conv2D(width, size, strides=strides, padding=padding, activation="relu",
                         kernel_initializer="he_normal")  # fmt: skip


def _pool(dropout: float) -> list[layers.Layer]:
    return [layers.MaxPooling2D(), layers.Dropout(dropout)]


def _dense_top(width: int, classes: int = 10) -> list[layers.Layer]:
    return [
        layers.Flatten(),
        layers.Dense(width, activation="relu", name="prior"),
        layers.Dropout(0.4),
        layers.Dense(classes, activation="softmax"),
    ]


def ma1() -> keras.Model:
    return _stack("MA1", GREY, _conv(32, 5), *_pool(0.2), *_dense_top(128))


def ma2() -> keras.Model:
    return _stack("MA2", GREY, _conv(64, 5), *_pool(0.1), _conv(128), *_pool(0.25), *_dense_top(128))


def ma3() -> keras.Model:
    """Two 5x5 convolutions leave the 1,024 flattened values that the paper mentions."""
    return _stack("MA3", GREY, _conv(32, 5), *_pool(0.1), _conv(64, 5), *_pool(0.25), *_dense_top(128))


def fma1() -> keras.Model:
    body = [_conv(64, 2, "same"), *_pool(0.1), _conv(32, 2, "same"), *_pool(0.2)]
    return _stack("FMA1", GREY, *body, *_dense_top(256))


def ca1() -> keras.Model:
    body = [_conv(32, 3, "same"), _conv(32), *_pool(0.1), _conv(64, 3, "same"), _conv(64), *_pool(0.2)]
    return _stack("CA1", COLOUR, *body, *_dense_top(512))


def ca2() -> keras.Model:
    """Six convolutions with batch normalisation that end in 2,048 flattened values."""
    body: list[layers.Layer] = []
    for index, width in enumerate((32, 32, 64, 64, 128, 128), start=1):
        body += [
            layers.Conv2D(width, 3, padding="same", use_bias=False),
            layers.BatchNormalization(momentum=0.9),
            layers.ReLU(name=f"depth{index}"),
        ]
        if index % 2 == 0:
            body += [layers.MaxPooling2D(name="prior" if index == 6 else None), layers.Dropout(0.1)]
    return _stack("CA2", COLOUR, *body, layers.Flatten(), layers.Dense(10, activation="softmax"))


def ca3() -> keras.Model:
    """All-CNN-C (Springenberg et al., 2015), with the class layer moved behind the average pooling."""
    body = [_conv(width, 3, "same", strides) for width in (96, 192) for strides in (1, 1, 2)]
    body += [_conv(192), _conv(192, 1), layers.GlobalAveragePooling2D(name="prior")]
    return _stack("CA3", COLOUR, *body, layers.Dense(10, activation="softmax"))


def lenet(shape: tuple[int, int, int] = GREY, classes: int = 10) -> keras.Model:
    """For the paper's Table 3, which names LeNet without giving its widths."""
    body = [_conv(20, 5), *_pool(0.1), _conv(50, 5), *_pool(0.1)]
    return _stack("LeNet", shape, *body, *_dense_top(500, classes))


def fixture() -> keras.Model:
    """Small enough to commit and to run under emulation, yet slow enough for exits to pay."""
    body: list[layers.Layer] = []
    for width, strides in [(16, 1), (16, 1), (16, 1), (24, 2), (24, 1), (24, 1), (48, 2)]:
        body += [
            layers.Conv2D(width, 3, strides=strides, padding="same", use_bias=False),
            layers.BatchNormalization(momentum=0.9),
            layers.ReLU(),
        ]
    return _stack("fixture", GREY, *body, layers.GlobalAveragePooling2D(), layers.Dense(10, activation="softmax"))


def demo() -> keras.Model:
    """A ResNet-14: three groups of two residual blocks, 16, 32 and 64 channels wide."""

    def conv_bn(x: keras.KerasTensor, width: int, size: int, strides: int) -> keras.KerasTensor:
        x = layers.Conv2D(width, size, strides=strides, padding="same", use_bias=False)(x)
        return layers.BatchNormalization(momentum=0.9)(x)

    pixels = keras.Input(GREY)
    x = layers.ReLU(name="stem")(conv_bn(layers.Rescaling(1 / 127.5, -1)(pixels), 16, 3, 1))
    for index, (width, strides) in enumerate([(16, 1), (16, 1), (32, 2), (32, 1), (64, 2), (64, 1)], start=1):
        y = conv_bn(layers.ReLU()(conv_bn(x, width, 3, strides)), width, 3, 1)
        shortcut = x if strides == 1 else conv_bn(x, width, 1, strides)
        x = layers.ReLU(name=f"block{index}")(layers.Add()([shortcut, y]))
    x = layers.GlobalAveragePooling2D(name="pool")(x)
    return keras.Model(pixels, layers.Dense(10, activation="softmax", name="classes")(x), name="demo")
