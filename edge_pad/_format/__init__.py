"""The stored form: the manifest, the bundle and its tables."""

from edge_pad._format.bundle import (
    MAX_BYTES,
    AnyBundle,
    Bundle,
    DetectorBundle,
    Network,
    bundle_bytes,
    is_bundle,
    only_classifiers,
    parse_any_bundle,
    read_any_bundle,
    read_bundle,
    write_bundle,
)
from edge_pad._format.detector import Column, DetectorCut, DetectorManifest, Grid, Level, Shortlist, SizeField
from edge_pad._format.input import Filter, Input, Pixels, Resize
from edge_pad._format.manifest import (
    FALSE_ALARM_RATES,
    RULES,
    SIGNALS,
    VERSION,
    Exit,
    Final,
    Manifest,
    Measured,
    Metric,
    Notes,
    Piece,
    Plan,
    Pooling,
    Promise,
    Setting,
    Spread,
    Stage,
    Structure,
    Taught,
    Watched,
    engine_of,
)
from edge_pad._format.numbers import MAX_CLASSES
from edge_pad._format.tables import TAUGHT, Shapes, Tables, as_stored, checked, prefixed, rows_of, stored_bytes, under
from edge_pad._format.view import View, same_region
