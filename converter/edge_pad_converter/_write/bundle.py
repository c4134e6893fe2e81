"""A network and its certificate, as a bundle."""

import hashlib
from collections.abc import Iterator, Sequence

from msgspec import structs

from edge_pad._format import VERSION, Bundle, Manifest, Network, Notes, Piece, engine_of
from edge_pad_converter._certify import Certificate
from edge_pad_converter._graph import weights_in

_SMALLEST_PIECE = 256


def _weights(content: bytes) -> Iterator[tuple[bytes, int, int]]:
    """The digest, offset and length of each large buffer."""
    for offset, length in weights_in(content):
        if length >= _SMALLEST_PIECE:
            yield hashlib.sha256(memoryview(content)[offset : offset + length]).digest(), offset, length


def _shell(whole: bytes, stages: Sequence[bytes]) -> tuple[bytes, list[Piece]]:
    """The original file without the weights that the stages hold, and where to find those."""
    held = {digest: (n, offset) for n, stage in enumerate(stages) for digest, offset, _ in _weights(stage)}
    parts, pieces, position = [], [], 0
    for digest, start, length in sorted(_weights(whole), key=lambda buffer: buffer[1]):
        if digest in held and start >= position:
            parts.append(whole[position:start])
            pieces.append(Piece(start, *held[digest], length))
            position = start + length
    return b"".join([*parts, whole[position:]]), pieces


def build_bundle(network: Network, certificate: Certificate, whole: bytes, notes: Notes | None = None) -> Bundle:
    """`whole` is the uncut model."""
    shell, pieces = _shell(whole, network.stages)
    manifest = Manifest(
        **structs.asdict(network.structure),
        version=VERSION,
        promise=certificate.promise,
        plans=certificate.plans,
        plan=certificate.plan,
        whole=certificate.whole,
        pieces=pieces,
        engine=engine_of(whole),
        notes=notes or Notes(),
    )
    return Bundle(manifest, network.stages, network.tables, shell)
