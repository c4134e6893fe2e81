"""What a bundle was taught, as built-in ops. Each function is the twin of one in `edge_pad._learn`."""

import math
from typing import NamedTuple

import numpy as np

from edge_pad import _learn
from edge_pad._format import Input, Spread
from edge_pad._learn import EarlierHead, Guard, TableSpace, TaughtHead, layout
from edge_pad_converter._graph import Builder, Tensor
from edge_pad_converter._write.export_heads import export_distance, export_unit

_NEVER = 1e6  # added to a novelty, so that it is never the least


def _picked(ops: Builder, x: Tensor, positions: np.ndarray) -> Tensor:
    return ops.gather(ops.reshape(x, (math.prod(x.shape),)), positions.ravel().astype(np.int32))


def _thumbnail(ops: Builder, spec: Input, sample: Tensor) -> Tensor:
    """Transposed, and without the input's mean, which no difference between pixels shows."""
    reader = layout.LayoutReader(spec)
    grey = reader.grey * np.array(spec.std)
    across, down = np.kron(reader.columns, grey), reader.rows
    if spec.channels_first:
        across, down = reader.columns, np.kron(grey, reader.rows)
    narrow = ops.dense(ops.to_float(sample), across)
    return ops.dense(_picked(ops, narrow, np.arange(math.prod(narrow.shape)).reshape(narrow.shape).T), down)


def export_layout(ops: Builder, spec: Input, sample: Tensor) -> Tensor:
    """A picture's layout, of shape (1, LAYOUT_SIZE), from the model's input tensor."""
    cells, directions, pixels, _ = layout.NEIGHBOURS.shape
    transposed = np.arange(layout.SIDE**2).reshape(layout.SIDE, layout.SIDE).T.ravel()
    triples = _picked(ops, _thumbnail(ops, spec, sample), transposed[layout.NEIGHBOURS])
    bends = ops.unary("ABS", ops.dense(triples, layout.BEND[None]))
    edges = ops.dense(bends, np.kron(np.diag(layout.PER_PIXEL), np.ones(pixels)))
    strength = ops.dense(edges, np.full((1, directions), 1 / directions))
    floor = ops.dense(strength, np.full((1, cells), layout.PART_OF_MEAN / cells), np.array([layout.GREY_LEVELS]))
    relative = ops.binary("DIV", ops.binary("SUB", edges, strength), ops.binary("ADD", strength, floor))
    shared = ops.dense(relative, np.tile(np.eye(directions), cells) * layout.SHARED / cells)
    rest = ops.reshape(ops.binary("SUB", relative, shared), (1, layout.LAYOUT_SIZE))
    squares = ops.dense(ops.binary("MUL", rest, rest), np.ones((1, layout.LAYOUT_SIZE)), np.array([layout.FAINT]))
    return ops.binary("MUL", rest, ops.unary("RSQRT", squares))


class ModelsEnd(NamedTuple):
    """What the untaught model made of the sample."""

    cells: Tensor  # its last hidden layer
    chances: Tensor | None  # None where its classes were replaced
    far: Tensor  # the distance signal
    novelty: Tensor
    layout: Tensor | None  # where the teaching reads it


def export_guard(ops: Builder, guard: Guard, cells: Tensor, row: Tensor) -> Tensor:
    """Shape (1, 1), and below zero where the sample is referred to the whole model."""
    unit = export_unit(ops, cells)
    away = ops.dense(ops.binary("MUL", unit, ops.gather(guard.away, row)), np.ones((1, unit.shape[1])))
    past = ops.binary("SUB", ops.dense(unit, guard.toward), ops.gather(guard.limits, row))
    return ops.binary("SUB", away, ops.top(past, 1))


def _is_positive(ops: Builder, x: Tensor) -> Tensor:
    """1 or 0."""
    return ops.binary("MINIMUM", ops.dense(x, np.array([[1e9]]), relu=True), 1.0)


def _either(ops: Builder, flag: Tensor, then: Tensor, otherwise: Tensor) -> Tensor:
    unless = ops.binary("MUL", otherwise, ops.binary("SUB", 1.0, flag))
    return ops.binary("ADD", ops.binary("MUL", then, flag), unless)


def _features(ops: Builder, head: TaughtHead, unit: Tensor, layout: Tensor | None) -> Tensor:
    root = ops.binary("MUL", unit, ops.unary("RSQRT", ops.binary("ADD", ops.unary("ABS", unit), _learn.ROOT_FLOOR)))
    common = ops.dense(ops.dense(root, head.space.common), np.ascontiguousarray(head.space.common.T))
    likeness = ops.unary("L2_NORMALIZATION", ops.binary("SUB", root, common))
    return ops.concatenate([likeness, layout]) if layout else likeness


def _means(ops: Builder, head: TaughtHead, unit: Tensor, features: Tensor, far: Tensor) -> Tensor:
    weights, space = head.weights, head.space
    if not isinstance(space, TableSpace):
        return ops.dense(features, weights[:, :-1], weights[:, -1])
    slopes = weights[:, :-2] / space.scale
    means = ops.dense(unit, slopes, weights[:, -1] * _learn.BIAS - slopes @ space.middle)
    if head.basis.replaces:
        return means
    unfamiliar = ops.unary("LOGISTIC", ops.dense(far, np.array([[2.0]]), np.array([-2 * _learn.UNFAMILIAR])))
    return ops.binary("ADD", means, ops.dense(unfamiliar, weights[:, -2:-1]))


def _scores(ops: Builder, head: TaughtHead, means: Tensor, own: Tensor | None) -> Tensor:
    placed = np.zeros((len(head.labels), means.shape[1]))
    placed[head.positions, np.arange(1, means.shape[1])] = head.lifts
    if own is None:
        return ops.dense(means, placed)
    as_the_model_says = ops.dense(means, np.eye(1, means.shape[1]), relu=True)
    return ops.binary("ADD", ops.dense(means, placed), ops.binary("MUL", own, as_the_model_says))


def _pulled(ops: Builder, head: TaughtHead, features: Tensor, scores: Tensor) -> Tensor:
    cosines = ops.dense(ops.unary("L2_NORMALIZATION", features), head.directions)
    slope = np.array([[_learn.PULL]])
    pull = ops.dense(ops.top(cosines, 1), slope, -slope[0] * _learn.PULL_FROM, relu=True)
    positions, rows = np.unique(head.pulls, return_inverse=True)
    towards = positions[:, None] == np.arange(len(head.labels))
    chosen = ops.gather(towards, ops.gather(rows.astype(np.int32), ops.argmax(cosines)))
    return ops.binary("ADD", scores, ops.binary("MUL", chosen, pull))


def _nearest(ops: Builder, head: TaughtHead, features: Tensor, best: Tensor) -> Tensor:
    """The likeness of the nearest lesson of the best label."""
    reaches = {row: head.reach(row).samples for row in range(len(head.centres), len(head.taught))}
    samples = np.concatenate([np.zeros(features.shape), *reaches.values()])
    members, start = np.zeros((len(head.labels), max(map(len, reaches.values()), default=1)), np.int32), 1
    for row, own in reaches.items():
        members[head.positions[row]] = start + np.arange(members.shape[1]) % len(own)
        start += len(own)
    likenesses = ops.reshape(ops.dense(features, samples), (len(samples),))
    return ops.top(ops.gather(likenesses, ops.gather(members, best)), 1)


def _surer(ops: Builder, head: TaughtHead, chances: Tensor, best: Tensor) -> Tensor:
    """By how much the model is surer of its answer than the best label may overrule."""
    limits, rows = [np.full(chances.shape[1], _NEVER)], np.zeros(len(head.labels), np.int32)
    for row in range(len(head.centres), len(head.taught)):
        if (surest := head.reach(row).surest) is not None:
            rows[head.positions[row]] = len(limits)
            limits.append(np.maximum(surest, -_NEVER))
    own = ops.reshape(ops.gather(np.array(limits), ops.gather(rows, best)), (chances.shape[1], 1))
    pair = ops.top(chances, 2)  # the certainty is the lead over the second class, or without tables the log-odds
    if not head.basis.bundle.manifest.has_tables:
        pair = ops.dense(pair, np.array([[1.0, 0], [-1, 0]]), np.array([0, 1.0]))
    certainty = ops.dense(ops.unary("LOG", ops.binary("MAXIMUM", pair, 1e-12)), np.array([[1.0, -1]]))
    return ops.binary("SUB", certainty, ops.gather(own, ops.argmax(chances)))


def _turned(ops: Builder, head: TaughtHead, layout: Tensor, best: Tensor) -> Tensor:
    """The novelty that a turned camera gives, for the labels whose lessons can show one."""
    shifted, in_place = (ops.top(ops.dense(layout, x), 1) for x in (head.viewpoint.shifted, head.viewpoint.in_place))
    offset = head.basis.usual_alarm - _learn.TURN_SLOPE * _learn.TURNED
    offsets = np.array([[offset if head.shows_viewpoint(row) else -_NEVER] for row in range(len(head.taught))])
    lead = ops.binary("SUB", shifted, in_place)
    return ops.binary("ADD", ops.binary("MUL", lead, _learn.TURN_SLOPE), ops.gather(offsets, best))


def _rules(head: TaughtHead) -> dict[str, np.ndarray]:
    """For each label: it claims from `least` on, and the novelty is the lesser of two.

    One is the model's own plus `own`. The other is offset - slope * likeness + by_centre * distance.
    """
    rules = np.tile([-2.0, 0, _NEVER, 0, 0], (len(head.labels), 1))
    for row, position in enumerate(head.positions):
        own = _NEVER if head.is_new(row) else 0
        if not isinstance(head, EarlierHead) or row >= len(head.centres):
            reach = head.reach(row)
            offset = reach.slope * reach.typical if head.is_new(row) or head.is_strange(row) else _NEVER
            rules[position] = reach.least, own, offset, reach.slope, 0
        elif (expected := head.centres[row].expected) is not None:
            rules[position] = -2, own, -math.log(expected) / head.centre_width, 0, 1
        elif head.is_new(row):
            rules[position] = -2, own, 0, 0, 0
    return dict(zip(("least", "own", "offset", "slope", "by_centre"), rules.T[..., None], strict=True))


def export_revision(ops: Builder, head: TaughtHead, end: ModelsEnd) -> tuple[Tensor, Tensor]:
    """The taught chances and novelty."""
    unit, count, own = export_unit(ops, end.cells), len(head.labels), None
    if end.chances:
        added = count - len(head.basis.own)
        own = ops.concatenate([end.chances, *([ops.operand(np.zeros((1, added)))] if added else [])])
    features = _features(ops, head, unit, end.layout)
    scores = _scores(ops, head, _means(ops, head, unit, features, end.far), own)
    if head.lessons:
        scores = _pulled(ops, head, features, scores)
    best = ops.argmax(scores)
    rules, nearest = _rules(head), _nearest(ops, head, features, best)

    def rule(name: str) -> Tensor:
        return ops.gather(rules[name], best)

    taught = ops.binary("SUB", rule("offset"), ops.binary("MUL", rule("slope"), nearest))
    if isinstance(head, EarlierHead) and head.centres:
        centres = np.zeros((count, unit.shape[1]), np.float32)
        centres[head.positions[: len(head.centres)]] = [centre.mean for centre in head.centres]
        tables, spread = {**head.basis.table_space.tables, "centre": centres}, Spread(0.0, head.centre_width)
        distance = export_distance(ops, tables, end.cells, best, spread)
        taught = ops.binary("ADD", taught, ops.binary("MUL", rule("by_centre"), distance))
    novelty = ops.binary("MINIMUM", taught, ops.binary("ADD", end.novelty, rule("own")))
    if end.layout and head.basis.replaces:
        novelty = ops.binary("MAXIMUM", novelty, _turned(ops, head, end.layout, best))
    if own is not None and end.chances:
        numbers = np.arange(count)[:, None]
        moved = ops.unary("ABS", ops.binary("SUB", ops.gather(numbers, best), ops.gather(numbers, ops.argmax(own))))
        beyond = ops.binary("MAXIMUM", ops.binary("SUB", rule("least"), nearest), _surer(ops, head, end.chances, best))
        unclaimed = _is_positive(ops, ops.binary("MINIMUM", moved, beyond))
        scores, novelty = _either(ops, unclaimed, own, scores), _either(ops, unclaimed, end.novelty, novelty)
    return ops.unary("SOFTMAX", ops.binary("MUL", scores, _learn.SHARPNESS)), novelty
