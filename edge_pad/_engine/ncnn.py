"""An NCNN model as a `Function`. Its content is the .param file, a zero byte, and the .bin file."""

import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from edge_pad._base import EdgePadError, import_extra, temporary_writes, without_native_stderr
from edge_pad._engine.port import Port

# The input layer of a .param file, with the width, height and channels that the converter fills in.
_INPUT = re.compile(rb"^Input .* 0=(\d+) 1=(\d+) 2=(\d+)$", re.MULTILINE)


class NcnnFunction:
    def __init__(self, content: bytes, threads: int) -> None:
        self._ncnn = import_extra("ncnn", "ncnn", "NCNN models need the ncnn extra")
        self._net = net = self._ncnn.Net()
        net.opt.num_threads = threads
        layers, _, weights = content.partition(b"\0")
        # Only from a file does NCNN notice that weights are missing. From memory it reads on past their end.
        with temporary_writes(), tempfile.TemporaryDirectory() as folder, without_native_stderr():
            (path := Path(folder, "weights.bin")).write_bytes(weights)
            has_failed = net.load_param_mem(layers.decode(errors="replace")) or net.load_model(str(path))
        if has_failed or len(net.input_names()) != 1 or not (sizes := _INPUT.search(layers)):
            raise EdgePadError(
                "NCNN cannot load this model: a file is damaged, or it has custom layers or several inputs. Export it "
                "again, or run it with your own code through edge_pad.wrap."
            )
        self._shape = (1, *map(int, reversed(sizes.groups())))
        self._input, self._outputs = net.input_names()[0], sorted(net.output_names())

    def blank_input(self, shape: Sequence[int] | None = None) -> Port:
        return Port(np.zeros(shape or self._shape, np.float32))

    def __call__(self, *inputs: np.ndarray) -> list[Port]:
        with self._net.create_extractor() as extractor:
            extractor.input(self._input, self._ncnn.Mat(inputs[0][0]).clone())  # a layer may work in place
            results = [extractor.extract(name) for name in self._outputs]
            if any(has_failed for has_failed, _ in results):
                raise EdgePadError(f"The NCNN model does not run on an input of {self._shape}. Export it again.")
            return [Port(np.array(values)[None]) for _, values in results]
