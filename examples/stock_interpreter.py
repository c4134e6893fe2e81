"""Run an exported cascade without edge-pad: python stock_interpreter.py MODEL.tflite PICTURE"""

import sys
import zipfile

import numpy as np
from PIL import Image

try:
    from ai_edge_litert.interpreter import Interpreter
except ImportError:
    from tflite_runtime.interpreter import Interpreter

interpreter = Interpreter(model_path=sys.argv[1])
interpreter.allocate_tensors()
(source,) = interpreter.get_input_details()
_, height, width, channels = source["shape"]

# Prepare the input exactly as for the original model. This one takes pixels from 0 to 255.
picture = Image.open(sys.argv[2]).convert("RGB" if channels == 3 else "L").resize((width, height))
interpreter.set_tensor(source["index"], np.asarray(picture, source["dtype"]).reshape(source["shape"]))
interpreter.invoke()

scores, exit_number, novelty = (interpreter.get_tensor(out["index"])[0] for out in interpreter.get_output_details())
labels = zipfile.ZipFile(sys.argv[1]).read("labels.txt").decode().splitlines()
print(f"{labels[scores.argmax()]} (exit {exit_number}, novelty {novelty:.1f})")
