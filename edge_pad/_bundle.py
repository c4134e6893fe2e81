"""Reading and writing .pad files: a zip of the manifest, the .tflite stages and the .npy tables."""

import io
import zipfile
import zlib
from dataclasses import dataclass, field
from itertools import groupby

import msgspec
import numpy as np

from edge_pad import _tables
from edge_pad._errors import EdgePadError, damaged
from edge_pad._files import PathLike, write_whole
from edge_pad._manifest import VERSION, Manifest, Setting
from edge_pad._novelty import FALSE_ALARM_RATES, RULES, SIGNALS

MAX_BYTES = 1 << 30
MAX_MANIFEST_BYTES = 16 << 20
TAUGHT = "taught"  # tables under this prefix are updated on the device, so they keep float32


@dataclass(frozen=True)
class Bundle:
    manifest: Manifest
    stages: list[bytes] = field(repr=False)
    tables: _tables.Tables = field(repr=False)
    shell: bytes = field(repr=False)  # the original .tflite, less the weights that the stages hold

    def whole_model(self) -> bytes:
        """The uncut .tflite, byte for byte."""
        parts, position, used = [], 0, 0
        for piece in self.manifest.pieces:
            gap = piece.start - position
            weights = self.stages[piece.stage][piece.offset : piece.offset + piece.length]
            parts += [self.shell[used : used + gap], weights]
            position, used = piece.start + piece.length, used + gap
        return b"".join([*parts, self.shell[used:]])


class _Versioned(msgspec.Struct):
    version: int


def read(path: PathLike) -> Bundle:
    try:
        with open(path, "rb") as file:
            if file.read(2) != b"PK":
                raise EdgePadError(f"{path} is not a bundle. Make one with `edge-pad convert MODEL --data DATA`.")
            return _read_open(file)
    except OSError as error:
        raise EdgePadError(f"Cannot read {path}: {error.strerror}. Check the path.") from error


def _read_open(file: io.BufferedReader) -> Bundle:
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

            manifest = _parse(member("manifest.json"))
            stages = [member(f"stages/{index}.tflite") for index in range(len(manifest.stages))]
            tables = {name: _table(name, member(f"tables/{name}.npy"), e) for name, e in manifest.tables.items()}
            bundle = Bundle(manifest, stages, tables, member("shell.bin"))
    except EdgePadError:
        raise
    except (zipfile.BadZipFile, zlib.error, KeyError, ValueError, EOFError, OSError, RuntimeError) as error:
        raise damaged(error) from error
    _check_references(bundle)
    return bundle


def _parse(text: bytes) -> Manifest:
    version = msgspec.json.decode(text, type=_Versioned).version
    if version > VERSION:
        raise EdgePadError(f"The bundle has format {version}, but this edge-pad reads {VERSION}. Upgrade edge-pad.")
    return msgspec.json.decode(text, type=Manifest)


def _table(name: str, content: bytes, exponent: int) -> np.ndarray:
    try:
        stored = np.lib.format.read_array(io.BytesIO(content), allow_pickle=False)
    except Exception as error:  # a broken header surfaces as anything from MemoryError to a tokenizer's error
        raise damaged(f"the table {name!r} cannot be read: {error}") from error
    if stored.dtype not in (np.float16, np.float32):
        raise damaged(f"the table {name!r} holds {stored.dtype}")
    table = _tables.widen(stored, exponent)
    if not np.isfinite(table).all():
        raise damaged(f"the table {name!r} holds NaN or infinity")
    return table


def _fits(setting: Setting, exits: int) -> bool:
    return len(setting.thresholds) == len(setting.calibration) - 1 == len(setting.measured.shares) - 1 == exits and all(
        len(setting.alarms.get(rule, ())) == len(FALSE_ALARM_RATES) for rule in RULES
    )


def _check_references(bundle: Bundle) -> None:
    """What the manifest says about itself. Its agreement with stages and tables is checked as they are bound."""
    m = bundle.manifest
    tracks = [track for track, _ in groupby(stage.track for stage in m.stages)]
    channels = m.input.shape[-1] if m.input.shape else 0
    checks = {
        "version": m.version >= 1,
        "classes": max(m.classes) < len(m.labels) and len(set(m.classes)) == len(m.classes),
        "input": channels and all(len(values) in (1, channels) for values in (m.input.mean, m.input.std)),
        "picture size": m.input.resize is None or len(m.input.shape) == 2 or m.input.shape[2:] in ((1,), (3,)),
        "tracks": len(tracks) == len(set(tracks)),
        "exits": all(exit.stage < len(m.stages) - 1 for exit in m.exits),
        "spreads": all(set(s) == set(SIGNALS) for s in [m.final.spreads, *(exit.spreads for exit in m.exits)]),
        "plan": m.plan is None or m.plan < len(m.plans),
        "plans": all(
            all(index < len(m.exits) for index in plan.exits)
            and len(plan.planned_shares) == len(plan.exits) + 1
            and m.promise.budget in [setting.budget for setting in plan.settings]
            and all(_fits(setting, len(plan.exits)) for setting in plan.settings)
            for plan in m.plans
        ),
        "whole": _fits(m.whole, 0),
        "pieces": sum(piece.length for piece in m.pieces) <= MAX_BYTES
        and all(p.stage < len(m.stages) and p.offset + p.length <= len(bundle.stages[p.stage]) for p in m.pieces),
    }
    for name, holds in checks.items():
        if not holds:
            raise damaged(f"its manifest contradicts itself in: {name}")


def to_bytes(bundle: Bundle) -> bytes:
    members = {f"stages/{index}.tflite": stage for index, stage in enumerate(bundle.stages)}
    exponents = {}
    for name, table in bundle.tables.items():
        stored, exponents[name] = (table, 0) if name.startswith(f"{TAUGHT}/") else _tables.narrow(table)
        buffer = io.BytesIO()
        np.save(buffer, stored)
        members[f"tables/{name}.npy"] = buffer.getvalue()
    manifest = msgspec.json.encode(msgspec.structs.replace(bundle.manifest, tables=exponents))
    members = {"manifest.json": manifest, **members, "shell.bin": bundle.shell}
    size = sum(map(len, members.values()))
    if size > MAX_BYTES:
        raise EdgePadError(f"The bundle would hold {size >> 20} MB; the limit is {MAX_BYTES >> 20} MB.")
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in members.items():
            # Weights hardly compress, and inflating them would slow every start.
            method = zipfile.ZIP_DEFLATED if name.endswith((".json", ".bin")) else zipfile.ZIP_STORED
            archive.writestr(zipfile.ZipInfo(name), content, method)
    return buffer.getvalue()


def write(bundle: Bundle, path: PathLike) -> None:
    write_whole(path, to_bytes(bundle))
