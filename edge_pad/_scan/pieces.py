"""Cutting a timeline into pieces of work. The cuts depend on the files alone, so any workers find the same visits."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from edge_pad._sources import Part

# Each piece has its own ledger, and takes about as many audits however long it is. So the first are short, to give
# every core some of a small job, and later ones are a share of all that came before, up to a limit.
PIECE, _GROWTH, _LONGEST_PIECE = 300.0, 1 / 8, 1200.0  # seconds; a share; seconds


class Span(NamedTuple):
    """A file, or some of a long one. Its times are on the timeline."""

    part: Part
    start: float
    end: float
    since: float  # when its recording began

    @property
    def share(self) -> float:
        """Of its file."""
        return (self.end - self.start) / self.part.extent.seconds if self.part.extent.seconds else 1.0


class Piece(NamedTuple):
    lead_in: list[Span]
    spans: list[Span]
    is_done: bool  # by an earlier run


def pieces_of(parts: Iterable[Part], is_done: Callable[[Span], object], lead_in: float) -> Iterator[Piece]:
    """The `lead_in` seconds before each are watched again, so that a visit across the cut is seen whole."""
    before: list[Span] = []
    for _, same_piece in itertools.groupby(_spans(parts), key=lambda pair: pair[0]):
        for done, same in itertools.groupby((span for _, span in same_piece), key=lambda span: bool(is_done(span))):
            spans = list(same)
            start = before[-1].end - lead_in if before else 0.0
            before = [span for span in before if span.since == spans[0].since and span.end > start]
            yield Piece([span._replace(start=max(span.start, start)) for span in before], spans, done)
            before += spans


def _spans(parts: Iterable[Part]) -> Iterator[tuple[float, Span]]:
    """Each with the end of the piece that holds its middle, in seconds of footage. A still counts as one."""
    since = seconds = piece_end = 0.0
    for part in parts:
        since = since if part.continues else part.start
        count = max(round(part.extent.seconds / PIECE), 1) if part.extent.can_seek else 1
        cuts = [part.start + part.extent.seconds * number / count for number in range(count)]
        for start, end in itertools.pairwise([*cuts, part.end]):
            length = max(end - start, 1.0)
            while seconds + length / 2 >= piece_end:
                piece_end += min(max(piece_end * _GROWTH, PIECE), _LONGEST_PIECE)
            yield piece_end, Span(part, start, end, since)
            seconds += length
