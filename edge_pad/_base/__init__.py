"""What every folder needs: errors, whole-or-nothing files, text for people, small statistics and the JIT switch."""

from edge_pad._base.chatter import without_native_stderr
from edge_pad._base.errors import EdgePadError, as_share, damaged, import_extra, log, require_choice, require_share
from edge_pad._base.files import (
    FileKind,
    PathLike,
    check_outputs,
    check_replaceable,
    decode_text,
    file_stamp,
    read_bytes,
    temporary_writes,
    write_whole,
)
from edge_pad._base.idle import warn_of_idle
from edge_pad._base.jit import COMPILED, Kernel, bind_for_samples, bind_kernel, kernel
from edge_pad._base.lock import locked
from edge_pad._base.size import Size
from edge_pad._base.stats import binomial_cdf, binomial_pmf, calibration_error, log_odds, sigmoid, softmax, upper_limit
from edge_pad._base.text import dimensions, fact_lines, paragraphs, percent, printable, some, table, to_json
