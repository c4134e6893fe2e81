"""What a conversion leaves: the bundle, its summary, the report and the export."""

from edge_pad_converter._write.bundle import bare_bundle, build_bundle, teachable_bundle
from edge_pad_converter._write.export import export
from edge_pad_converter._write.summary import Conversion, held_out_summary, summarise
