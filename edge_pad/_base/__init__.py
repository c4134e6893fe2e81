"""What every folder needs: errors, whole-or-nothing files, text for people, small statistics and the JIT switch."""

from edge_pad._base.errors import EdgePadError, as_share, damaged, log, require_choice, require_share, some
from edge_pad._base.files import PathLike, check_outputs, decode_text, read_bytes, temporary_writes, write_whole
from edge_pad._base.idle import warn_of_idle
from edge_pad._base.jit import COMPILED, Kernel, bind_for_samples, bind_kernel, kernel
from edge_pad._base.kinds import Kind, check_replaceable
from edge_pad._base.lock import locked
from edge_pad._base.stats import (
    auroc,
    binomial_cdf,
    binomial_pmf,
    calibration_error,
    log_odds,
    sigmoid,
    softmax,
    upper_limit,
)
from edge_pad._base.text import dimensions, paragraphs, percent, printable, table, to_json

__all__ = [
    "COMPILED",
    "EdgePadError",
    "Kernel",
    "Kind",
    "PathLike",
    "as_share",
    "auroc",
    "bind_for_samples",
    "bind_kernel",
    "binomial_cdf",
    "binomial_pmf",
    "calibration_error",
    "check_outputs",
    "check_replaceable",
    "damaged",
    "decode_text",
    "dimensions",
    "kernel",
    "locked",
    "log",
    "log_odds",
    "paragraphs",
    "percent",
    "printable",
    "read_bytes",
    "require_choice",
    "require_share",
    "sigmoid",
    "softmax",
    "some",
    "table",
    "temporary_writes",
    "to_json",
    "upper_limit",
    "warn_of_idle",
    "write_whole",
]
