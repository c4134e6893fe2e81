"""Pooling, novelty and scores, as built-in ops. Each function is the twin of one in `edge_pad._engine`."""

import math

import numpy as np

from edge_pad._engine import as_grid, novelty, scores, spot_positions, window_for
from edge_pad._format import Input, Pooling, Spread, Tables
from edge_pad_converter._graph import Builder, Tensor


def export_unit(ops: Builder, cells: Tensor) -> Tensor:
    """Features of shape (1, rows, columns, width), summed over their cells and scaled to length 1."""
    summed = ops.average_pool(cells, (cells.shape[1], cells.shape[2]), (1, 1))
    return ops.unary("L2_NORMALIZATION", ops.reshape(summed, (1, cells.shape[-1])))


def _standardised_log(ops: Builder, squares: Tensor, spread: Spread) -> Tensor:
    slope = 1 / spread.width
    return ops.dense(ops.unary("LOG", squares), np.array([[slope]]), np.array([-spread.centre * slope]))


def export_pooling(ops: Builder, activations: Tensor, pooling: Pooling) -> Tensor:
    """The features, with shape (1, rows, columns, cell width)."""
    height, width, channels = as_grid(activations.shape)
    values = ops.reshape(ops.to_float(activations), (1, height, width, channels))
    (tall, down), (wide, across) = window_for(height, pooling.rows), window_for(width, pooling.columns)
    sources = [values, ops.unary("ABS", values)] if pooling.magnitudes else [values]
    return ops.concatenate([ops.average_pool(source, (tall, wide), (down, across)) for source in sources])


def export_distance(ops: Builder, tables: Tables, cells: Tensor, row: Tensor, spread: Spread) -> Tensor:
    """The standardised distance signal, shape (1, 1), from features of shape (1, rows, columns, width)."""
    offset = ops.binary("SUB", export_unit(ops, cells), ops.gather(tables["centre"], row))
    # Each op costs more than its arithmetic, so the scale is folded into the weights on either side of the squaring.
    both = ops.concatenate([offset, ops.dense(offset, tables["basis"] * tables["scale"])])
    weights = np.concatenate([np.square(tables["scale"]), -np.ones(len(tables["basis"]))])
    squares = ops.dense(ops.binary("MUL", both, both), weights[None], np.array([novelty.DISTANCE_FLOOR]), relu=True)
    return _standardised_log(ops, squares, spread)


def export_spots(ops: Builder, tables: Tables, spec: Input, sample: Tensor, spread: Spread) -> Tensor:
    """The standardised signal, shape (1, 1), from the model's input tensor."""
    where = spot_positions(spec)
    mean, std = (np.array(values)[where % len(values)] for values in (spec.mean, spec.std))
    if spec.channels_first:
        row, column, channel = np.unravel_index(where, spec.shape)
        where = np.ravel_multi_index((channel, row, column), spec.tensor_shape)
    picked = ops.gather(ops.reshape(sample, (math.prod(spec.shape),)), where.astype(np.int32))
    values = ops.to_float(ops.reshape(picked, (1, len(where))))
    squares = ops.binary("SQUARED_DIFFERENCE", values, (tables["mean"] - mean) / std)
    total = ops.dense(squares, np.square(tables["scale"] * std)[None], np.array([novelty.SPOT_FLOOR]))
    return _standardised_log(ops, total, spread)


def _kl(ops: Builder, tables: Tables, features: Tensor) -> Tensor:
    width, floor = features.shape[-1], scores.KL_FLOOR
    ones = np.ones((1, width))
    positive = ops.unary("RELU", features)
    total = ops.dense(positive, ones * (1 + floor), np.array([scores.TINY]))
    distribution = ops.binary("ADD", ops.binary("DIV", positive, total), floor / width / (1 + floor))
    own = ops.dense(ops.binary("MUL", distribution, ops.unary("LOG", distribution)), ones)
    return ops.binary("SUB", ops.dense(distribution, np.log(scores.as_distribution(tables["mean"]))), own)


def _z(ops: Builder, tables: Tables, features: Tensor) -> Tensor:
    classes, width = tables["mean"].shape
    distances = ops.unary("ABS", ops.binary("SUB", features, tables["mean"]))
    terms = ops.binary("MUL", distances, scores.z_weights(tables["sigma"]))
    return ops.reshape(ops.dense(terms, -np.ones((1, width))), (1, classes))


def _linear(ops: Builder, tables: Tables, features: Tensor) -> Tensor:
    if "hidden/weights" in tables:
        features = ops.dense(features, tables["hidden/weights"], tables["hidden/bias"], relu=True)
    return ops.dense(features, tables["weights"], tables["bias"])


def export_scores(ops: Builder, name: str, tables: Tables, features: Tensor) -> Tensor:
    """From (1, features) to (1, classes), by the score of this name."""
    return {"kl": _kl, "z": _z}.get(name, _linear)(ops, tables, features)
