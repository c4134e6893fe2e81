"""Certifying: the only code that runs the held-out samples."""

from edge_pad_converter._certify.plans import Certificate, caveats, certificate_without_samples, certify, why_no_exits
from edge_pad_converter._certify.trace import Trace, held_out_speed, in_use, trace_held_out
