"""A network and its certificate, as a bundle."""

import hashlib
from collections.abc import Iterator, Sequence
from typing import Any

from msgspec import structs

from edge_pad._base import PathLike
from edge_pad._format import VERSION, Bundle, Final, Input, Manifest, Network, Notes, Piece, Stage, Structure, engine_of
from edge_pad_converter._certify import Certificate, certificate_without_samples
from edge_pad_converter._graph import Classifier, weights_in
from edge_pad_converter._model_files import for_engine, open_model
from edge_pad_converter._prepare import MAIN, Options, prepare_without_samples

_SMALLEST_PIECE = 256
_NO_SAMPLES = "No samples were given, so there are no early exits, and no input is flagged as unknown."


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
        **vars(certificate),
        version=VERSION,
        pieces=pieces,
        engine=engine_of(whole),
        notes=notes or Notes(),
    )
    return Bundle(manifest, network.stages, network.tables, shell)


def bare_bundle(model: Classifier, labels: list[str], spec: Input, options: Options) -> Bundle:
    """One made without samples: the whole model and no tables. It has no exits, but it streams."""
    stage = model.graph.stage(model.graph.input, list(dict.fromkeys([model.graph.output, model.hidden.tensor])))
    final = Final(model.kind, model.hidden.layer, model.pooling)
    network = Network(Structure(labels, [], spec, [Stage(MAIN, "output")], [], final), [stage], {})
    return build_bundle(network, certificate_without_samples(options), model.graph.content, Notes((), _NO_SAMPLES))


def teachable_bundle(path: PathLike, keeps_classes: bool, **given: Any) -> Bundle:
    """A model's own file, for `learn` and `pick`. `given` are some of `Options`."""
    options = Options(**given)
    prepared = prepare_without_samples(for_engine(open_model(path)), options, features_only=not keeps_classes)
    spec = prepared.input
    if spec.resize and not keeps_classes:  # every part of a sensor's region counts, whatever the model's makers cropped
        spec = structs.replace(spec, resize="squash", crop_share=1.0)
    return bare_bundle(prepared.model, prepared.labels, spec, options)
