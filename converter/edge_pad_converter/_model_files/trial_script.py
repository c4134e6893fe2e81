"""Runs the model on its standard input once, as a script: a damaged model can crash the interpreter's process."""

import contextlib
import sys

import numpy as np
from ai_edge_litert import interpreter as litert

MEMORY = 6 << 30


def run_once(content: bytes) -> None:
    if content[4:8] != b"TFL3":
        from edge_pad._engine import open_function  # slow to import, and only NCNN needs it

        function = open_function(content)
        function(function.blank_input().array)
        return
    for resolver in (litert.OpResolverType.AUTO, litert.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES):
        with contextlib.suppress(Exception):  # whoever opens the model next gets the same one, and explains it
            interpreter = litert.Interpreter(model_content=content, experimental_op_resolver_type=resolver)
            interpreter.allocate_tensors()
            for detail in interpreter.get_input_details():
                interpreter.set_tensor(detail["index"], np.zeros(detail["shape"], detail["dtype"]))
            interpreter.invoke()
            interpreter.get_tensor_details()
            for detail in interpreter.get_output_details():
                interpreter.get_tensor(detail["index"])


if __name__ == "__main__":
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        with contextlib.suppress(ValueError):  # the limit is lower already
            resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
    run_once(sys.stdin.buffer.read())
