"""What a bundle was taught, as built-in ops. Each function is the twin of one in `edge_pad._learn`."""

import math

import numpy as np

from edge_pad._engine import Tensor, export_distance
from edge_pad._format import Spread
from edge_pad._learn import BIAS, ROOT_FLOOR, SHARPNESS, UNFAMILIAR, Guard, Teacher
from edge_pad_converter._graph import Builder

_NEVER = 1e6  # added to a novelty, so that it is never the least


def _unit(ops: Builder, cells: Tensor) -> Tensor:
    summed = ops.average_pool(cells, (cells.shape[1], cells.shape[2]), (1, 1))
    return ops.unary("L2_NORMALIZATION", ops.reshape(summed, (1, cells.shape[-1])))


def export_guard(ops: Builder, guard: Guard, cells: Tensor, row: Tensor) -> Tensor:
    """Shape (1, 1), and below zero where the sample is referred to the whole model."""
    unit = _unit(ops, cells)
    away = ops.dense(ops.binary("MUL", unit, ops.gather(guard.away, row)), np.ones((1, unit.shape[1])))
    past = ops.binary("SUB", ops.dense(unit, guard.toward), ops.gather(guard.limits, row))
    return ops.binary("SUB", away, ops.top(past, 1))


def _is_positive(ops: Builder, x: Tensor) -> Tensor:
    """1 or 0."""
    return ops.binary("MINIMUM", ops.dense(x, np.array([[1e9]]), relu=True), 1.0)


def _either(ops: Builder, flag: Tensor, then: Tensor, otherwise: Tensor) -> Tensor:
    unless = ops.binary("MUL", otherwise, ops.binary("SUB", 1.0, flag))
    return ops.binary("ADD", ops.binary("MUL", then, flag), unless)


def _scores(ops: Builder, teacher: Teacher, unit: Tensor, far: Tensor, own: Tensor | None) -> Tensor:
    weights, space = teacher.net.output.weights, teacher.space
    slopes = weights[:, : space.width] / space.scale
    means = ops.dense(unit, slopes, weights[:, -1] * BIAS - slopes @ space.middle)
    placed = np.zeros((len(teacher.labels), len(weights)))
    placed[teacher.positions, np.arange(1, len(weights))] = teacher.lifts
    if own is None:
        return ops.dense(means, placed)
    unfamiliar = ops.unary("LOGISTIC", ops.dense(far, np.array([[2.0]]), np.array([-2 * UNFAMILIAR])))
    means = ops.binary("ADD", means, ops.dense(unfamiliar, weights[:, -2:-1]))
    as_the_model_says = ops.dense(means, np.eye(1, len(weights)), relu=True)
    return ops.binary("ADD", ops.dense(means, placed), ops.binary("MUL", own, as_the_model_says))


def _nearest(ops: Builder, teacher: Teacher, unit: Tensor, best: Tensor) -> Tensor:
    """The likeness of the nearest sample of the best label."""
    reaches = {row: teacher.reach(row).samples for row in range(len(teacher.centres), len(teacher.taught))}
    root = ops.binary("MUL", unit, ops.unary("RSQRT", ops.binary("ADD", ops.unary("ABS", unit), ROOT_FLOOR)))
    common = ops.dense(ops.dense(root, teacher.space.common), np.ascontiguousarray(teacher.space.common.T))
    likeness = ops.unary("L2_NORMALIZATION", ops.binary("SUB", root, common))
    samples = np.concatenate([np.zeros((1, teacher.space.width)), *reaches.values()])
    members, start = np.zeros((len(teacher.labels), max(map(len, reaches.values()), default=1)), np.int32), 1
    for row, own in reaches.items():
        members[teacher.positions[row]] = start + np.arange(members.shape[1]) % len(own)
        start += len(own)
    likenesses = ops.reshape(ops.dense(likeness, samples), (len(samples),))
    return ops.top(ops.gather(likenesses, ops.gather(members, best)), 1)


def _rules(teacher: Teacher) -> dict[str, np.ndarray]:
    """For each label: it claims from `least` on, and the novelty is the lesser of two.

    One is the model's own plus `own`. The other is offset - slope * likeness + by_centre * distance.
    """
    rules = np.tile([-2.0, 0, _NEVER, 0, 0], (len(teacher.labels), 1))
    for row, position in enumerate(teacher.positions):
        is_new = position >= len(teacher.own)
        own = _NEVER if is_new else 0
        if row >= len(teacher.centres):
            reach = teacher.reach(row)
            offset = reach.slope * reach.typical if is_new or reach.strange else _NEVER
            rules[position] = reach.least, own, offset, reach.slope, 0
        elif (expected := teacher.centres[row].expected(float(teacher.counts[row]))) is not None:
            rules[position] = -2, own, -math.log(expected) / teacher.centre_width, 0, 1
        elif is_new:
            rules[position] = -2, own, 0, 0, 0
    return dict(zip(("least", "own", "offset", "slope", "by_centre"), rules.T[..., None], strict=True))


def export_revision(
    ops: Builder, teacher: Teacher, cells: Tensor, chances: Tensor, far: Tensor, novelty: Tensor
) -> tuple[Tensor, Tensor]:
    """The taught chances and novelty, from the model's own chances, distance signal and novelty."""
    unit, count, own = _unit(ops, cells), len(teacher.labels), None
    if not teacher.replace:
        added = count - len(teacher.own)
        own = ops.concatenate([chances, *([ops.operand(np.zeros((1, added)))] if added else [])])
    scores = _scores(ops, teacher, unit, far, own)
    best = ops.argmax(scores)
    rules, nearest = _rules(teacher), _nearest(ops, teacher, unit, best)

    def rule(name: str) -> Tensor:
        return ops.gather(rules[name], best)

    taught = ops.binary("SUB", rule("offset"), ops.binary("MUL", rule("slope"), nearest))
    if teacher.centres:
        centres = np.zeros((count, teacher.space.width), np.float32)
        centres[teacher.positions[: len(teacher.centres)]] = [centre.mean for centre in teacher.centres]
        tables, spread = {**teacher.space.tables, "centre": centres}, Spread(0.0, teacher.centre_width)
        distance = export_distance(ops, tables, cells, best, spread)
        taught = ops.binary("ADD", taught, ops.binary("MUL", rule("by_centre"), distance))
    revised = ops.binary("MINIMUM", taught, ops.binary("ADD", novelty, rule("own")))
    if own is not None:
        numbers = np.arange(count)[:, None]
        moved = ops.unary("ABS", ops.binary("SUB", ops.gather(numbers, best), ops.gather(numbers, ops.argmax(own))))
        unclaimed = _is_positive(ops, ops.binary("MINIMUM", moved, ops.binary("SUB", rule("least"), nearest)))
        scores, revised = _either(ops, unclaimed, own, scores), _either(ops, unclaimed, novelty, revised)
    return ops.unary("SOFTMAX", ops.binary("MUL", scores, SHARPNESS)), revised
