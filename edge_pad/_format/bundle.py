"""Reading and writing .pad files: a zip of the manifest, the stages and the .npy tables."""

import io
import os
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import IO

import msgspec
import numpy as np

from edge_pad._base import EdgePadError, PathLike, damaged, write_whole
from edge_pad._format.detector import DetectorManifest, check_detector
from edge_pad._format.manifest import VERSION, Manifest, Structure, check_references
from edge_pad._format.tables import TAUGHT, Tables, narrow, widen

MAX_BYTES = 1 << 30
MAX_MANIFEST_BYTES = 16 << 20

# msgspec's errors are a ValueError only from its release 0.21 on.
_DAMAGE = (zipfile.BadZipFile, zlib.error, msgspec.MsgspecError, KeyError, ValueError, EOFError, OSError, RuntimeError)


@dataclass(frozen=True)
class Network:
    """Stages and tables that run, whether or not a bound is certified for them."""

    structure: Structure
    stages: list[bytes] = field(repr=False)
    tables: Tables = field(repr=False)


@dataclass(frozen=True)
class Bundle:
    manifest: Manifest
    stages: list[bytes] = field(repr=False)
    tables: Tables = field(repr=False)
    shell: bytes = field(repr=False)  # the whole model's file, less the weights that the stages hold

    @property
    def network(self) -> Network:
        return Network(self.manifest, self.stages, self.tables)

    def whole_model(self) -> bytes:
        """The uncut model's file, byte for byte."""
        parts, position, used = [], 0, 0
        for piece in self.manifest.pieces:
            gap = piece.start - position
            weights = self.stages[piece.stage][piece.offset : piece.offset + piece.length]
            parts += [self.shell[used : used + gap], weights]
            position, used = piece.start + piece.length, used + gap
        return b"".join([*parts, self.shell[used:]])


@dataclass(frozen=True)
class DetectorBundle:
    manifest: DetectorManifest
    stages: list[bytes] = field(repr=False)
    shell: bytes = field(repr=False)  # the whole model's file

    def whole_model(self) -> bytes:
        return self.shell


AnyBundle = Bundle | DetectorBundle


class _Heading(msgspec.Struct):
    version: int
    kind: str = "classifier"


def read_bundle(path: PathLike) -> Bundle:
    """A classifier's bundle, for whatever can take no other."""
    if isinstance(bundle := read_any_bundle(path), DetectorBundle):
        raise only_classifiers(path)
    return bundle


def only_classifiers(name: object, kind: str = "a detector") -> EdgePadError:
    return EdgePadError(
        f"{name} holds {kind}, and this command takes only classifiers. Use it with run, watch, serve, inspect, eval "
        "or bench."
    )


def read_any_bundle(path: PathLike) -> AnyBundle:
    try:
        with open(path, "rb") as file:
            if file.read(2) != b"PK":
                raise EdgePadError(f"{path} is not a bundle. Make one with `edge-pad convert MODEL -o OUT.pad`.")
            return parse_any_bundle(file)
    except OSError as error:
        raise EdgePadError(f"Cannot read {path}: {error.strerror}. Check the path.") from error


def is_bundle(path: PathLike) -> bool:
    """Is this file meant to be a bundle rather than a model? It may still be damaged."""
    if os.fspath(path).lower().endswith(".pad"):
        return True
    try:
        with zipfile.ZipFile(path) as archive:
            return "shell.bin" in archive.namelist()
    except (OSError, zipfile.BadZipFile):
        return False


def parse_any_bundle(file: IO[bytes]) -> AnyBundle:
    try:
        with zipfile.ZipFile(file) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise damaged(f"it unpacks to more than the limit of {MAX_BYTES >> 20} MB")
            if "manifest.json" not in archive.namelist():
                raise damaged("it has no manifest.json, so it may be a model or another zip rather than a bundle")
            if archive.getinfo("manifest.json").file_size > MAX_MANIFEST_BYTES:
                raise damaged(f"its manifest is over the limit of {MAX_MANIFEST_BYTES >> 20} MB")

            def member(name: str) -> bytes:
                with archive.open(name) as stream:  # never inflate more than the size that was checked
                    return stream.read(archive.getinfo(name).file_size)

            return _from_members(member)
    except EdgePadError:
        raise
    except _DAMAGE as error:
        raise damaged(error) from error


def _from_members(member: Callable[[str], bytes]) -> AnyBundle:
    manifest, shell = _parse(member("manifest.json")), member("shell.bin")
    if isinstance(manifest, DetectorManifest):
        stages = [member(_stage_name(manifest, index)) for index in range(manifest.stage_count)]
        check_detector(manifest, stages, shell)
        return DetectorBundle(manifest, stages, shell)
    stages = [member(_stage_name(manifest, index)) for index in range(len(manifest.stages))]
    tables = {name: _table(name, member(f"tables/{name}.npy"), e) for name, e in manifest.tables.items()}
    check_references(manifest, stages, MAX_BYTES)
    return Bundle(manifest, stages, tables, shell)


def _stage_name(manifest: Manifest | DetectorManifest, index: int) -> str:
    own = manifest.stages[index].engine if isinstance(manifest, Manifest) else None
    return f"stages/{index}.{'tflite' if (own or manifest.engine) == 'litert' else 'onnx'}"


def _parse(text: bytes) -> Manifest | DetectorManifest:
    version, kind = msgspec.structs.astuple(msgspec.json.decode(text, type=_Heading))
    if version > VERSION:
        raise EdgePadError(f"The bundle has format {version}, but this edge-pad reads {VERSION}. Upgrade edge-pad.")
    if kind == "detector":
        return msgspec.json.decode(text, type=DetectorManifest)
    return msgspec.json.decode(text, type=Manifest).migrated()


def _table(name: str, content: bytes, exponent: int) -> np.ndarray:
    try:
        stored = np.lib.format.read_array(io.BytesIO(content), allow_pickle=False)
    except Exception as error:  # a broken header surfaces as anything from MemoryError to a tokenizer's error
        raise damaged(f"the table {name!r} cannot be read: {error}") from error
    if stored.dtype not in (np.float16, np.float32):
        raise damaged(f"the table {name!r} holds {stored.dtype}")
    table = widen(stored, exponent)
    if not np.isfinite(table).all():
        raise damaged(f"the table {name!r} holds NaN or infinity")
    return table


def _manifest_and_tables(bundle: AnyBundle) -> dict[str, bytes]:
    if isinstance(bundle, DetectorBundle):
        return {"manifest.json": msgspec.json.encode(bundle.manifest)}
    members, exponents = {}, {}
    for name, table in bundle.tables.items():
        stored, exponents[name] = (table, 0) if name.startswith(f"{TAUGHT}/") else narrow(table)
        buffer = io.BytesIO()
        np.save(buffer, stored)
        members[f"tables/{name}.npy"] = buffer.getvalue()
    manifest = msgspec.json.encode(msgspec.structs.replace(bundle.manifest, version=VERSION, tables=exponents))
    return {"manifest.json": manifest, **members}


def bundle_bytes(bundle: AnyBundle) -> bytes:
    stages = {_stage_name(bundle.manifest, index): stage for index, stage in enumerate(bundle.stages)}
    members = {**_manifest_and_tables(bundle), **stages, "shell.bin": bundle.shell}
    size = sum(map(len, members.values()))
    if size > MAX_BYTES:
        raise EdgePadError(f"The bundle would hold {size >> 20} MB; the limit is {MAX_BYTES >> 20} MB.")
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in members.items():
            # Weights hardly compress, and inflating them would slow every start.
            has_weights = name != "manifest.json" and (name != "shell.bin" or isinstance(bundle, DetectorBundle))
            method = zipfile.ZIP_STORED if has_weights else zipfile.ZIP_DEFLATED
            archive.writestr(zipfile.ZipInfo(name), content, method)
    return buffer.getvalue()


def write_bundle(bundle: AnyBundle, path: PathLike) -> None:
    write_whole(path, bundle_bytes(bundle))
