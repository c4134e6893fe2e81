"""Files compiled for the Edge TPU, with a stand-in for its compiler and its delegate, in the real interpreter.

As in a real file, one custom op takes the place of the network, and nothing but the delegate can run it.
"""

import ctypes
import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from PIL import Image

import edge_pad
from edge_pad import EdgePadError
from edge_pad._engine import open_function
from edge_pad._families import SSD_ENDING
from edge_pad._sources import open_recording
from edge_pad_converter import _demo
from edge_pad_converter._graph import open_graph
from edge_pad_converter._graph.tflite.flatbuffer import made, pack

SHARED = Path(__file__).parents[4] / "shared"

# The structs are those of TFLite's common.h, as far as they are needed. The compiled op is the graph's first.
DELEGATE = """
#include <stddef.h>
#include <stdlib.h>
typedef struct { int size, data[]; } Ints;
typedef struct { void *type, *data, *rest[12]; } Tensor;
typedef struct { Ints *inputs, *outputs; } Node;
typedef struct Context Context;
typedef struct { void *init, *free, *prepare; int (*invoke)(Context *, Node *); void *rest[8]; } Kernel;
struct Context {
    size_t count; void *plan; Tensor *tensors; void *others[5];
    int (*replace)(Context *, Kernel, Ints *, void *);
};
void (*run)(void *input, void **outputs);
static int invoke(Context *context, Node *node) {
    void *outputs[8];
    for (int n = 0; n < node->outputs->size; n++) outputs[n] = context->tensors[node->outputs->data[n]].data;
    run(context->tensors[node->inputs->data[0]].data, outputs);
    return 0;
}
static int prepare(Context *context, void *delegate) {
    int first[] = {1, 0};
    return context->replace(context, (Kernel){.invoke = invoke}, (Ints *)first, delegate);
}
void *tflite_plugin_create_delegate(void) {
    void **fields = calloc(16, sizeof(void *));
    fields[1] = prepare;
    fields[5] = (void *)1;  /* it allows dynamic tensors, so the op is replaced before it is prepared */
    return fields;
}
void tflite_plugin_destroy_delegate(void *delegate) { free(delegate); }
"""


@pytest.fixture
def compiled(tmp_path):
    """Gives the compiled file's path, and that of the delegate which runs it."""
    if not shutil.which("cc"):
        pytest.skip("needs a C compiler")
    library, callbacks = tmp_path / "libedgetpu.so.1", []
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, "-xc", "-"], input=DELEGATE.encode(), check=True)

    def compile_file(path):
        graph = open_graph(content := Path(path).read_bytes())
        left = [op for op, kind in zip(graph.main.operators, graph.ops, strict=True) if kind == SSD_ENDING]
        ends = sorted(int(n) for n in (left[0].inputs if left else graph.outputs) if n in graph.variables)
        network = open_function(graph.stage(graph.input, ends))

        @ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.POINTER(ctypes.c_void_p))
        def run(source, targets):
            tensor = network.blank_input().array
            ctypes.memmove(tensor.ctypes.data, source, tensor.nbytes)
            for number, port in enumerate(network(tensor)):
                ctypes.memmove(targets[number], port.array.ctypes.data, port.array.nbytes)

        callbacks.append((run, loaded := ctypes.CDLL(str(library))))
        ctypes.c_void_p.in_dll(loaded, "run").value = ctypes.cast(run, ctypes.c_void_p).value
        custom, codes = schema.BuiltinOperator.CUSTOM, graph.model.operatorCodes
        codes.append(
            made(
                schema.OperatorCodeT, builtinCode=custom, deprecatedBuiltinCode=custom, customCode=b"edgetpu-custom-op"
            )
        )
        op = made(schema.OperatorT, opcodeIndex=len(codes) - 1, inputs=[graph.input], outputs=ends)
        graph.main.operators = [op, *left]
        appended = content[content.rfind(b"PK\x03\x04") :] if b"PK\x05\x06" in content[-22:] else b""
        (tmp_path / "model_edgetpu.tflite").write_bytes(pack(graph.model) + appended)
        return tmp_path / "model_edgetpu.tflite", library

    return compile_file


def test_a_classifier_runs_whole_with_the_delegate_and_asks_for_it_otherwise(compiled, cli, tmp_path):
    path, library = compiled(_demo.MODEL)
    with np.load(_demo.TEST) as test:
        pictures = test["x"][:20]
    plain, model = edge_pad.load(_demo.MODEL, std=1), edge_pad.load(path, delegate=library, std=1)
    answers = [model.predict(picture).index for picture in pictures]
    assert answers == [plain.predict(picture).index for picture in pictures]
    assert len(set(answers)) > 3
    with pytest.raises(EdgePadError, match=r"Edge TPU.*--delegate libedgetpu\.so\.1"):
        edge_pad.load(path, std=1)
    (tmp_path / "stills").mkdir()
    for number, picture in enumerate(pictures[:3]):
        Image.fromarray(picture.squeeze()).save(tmp_path / "stills" / f"2026-01-01_12.00.0{number}.png")
    status, out, _ = cli("bench", path, "--data", tmp_path / "stills", "--delegate", library, "--std", 1, "--json")
    assert (status, json.loads(out)["frames"]) == (0, 3)


@pytest.mark.skipif(not SHARED.is_dir(), reason="needs ../shared")
@pytest.mark.parametrize("name", ["ssd_mobilenet_v1.tflite", "yolov8n_int8.tflite"])
def test_a_detector_finds_what_it_finds_on_the_processor(compiled, name):
    path, library = compiled(source := SHARED / "models/detect" / name)
    picture = next(frame for frame in open_recording(SHARED / "data/video/hallway.mpg") if frame.number == 160).rgb()
    expected = edge_pad.load(source, classes="person").predict(picture, early_exit=False).objects
    assert expected
    assert edge_pad.load(path, classes="person", delegate=library).predict(picture).objects == expected
