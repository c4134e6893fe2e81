"""Run an exported cascade without edge-pad: python stock_interpreter.py MODEL.tflite PICTURE"""

import json
import sys
import zipfile

import numpy as np
from PIL import Image, ImageOps

try:
    from ai_edge_litert.interpreter import Interpreter
except ImportError:
    from tflite_runtime.interpreter import Interpreter

model_path, picture_path = sys.argv[1:]
with zipfile.ZipFile(model_path) as files:
    labels = files.read("labels.txt").decode("utf-8-sig").splitlines()
    steps = json.loads(files.read("preprocessing.json"))
if steps["resize"] is None:
    sys.exit(f"This model takes arrays of shape {steps['shape']}, not pictures.")

picture = ImageOps.exif_transpose(Image.open(picture_path)).convert("L" if steps["colours"] == "grey" else "RGB")
if steps.get("region"):  # a sensor looks at this part of its camera's frame
    x, y, wide, tall = steps["region"]
    across, down = np.divide(picture.size, steps["frame"] or picture.size)
    picture = picture.crop((x * across, y * down, (x + wide) * across, (y + tall) * down))
height, width = steps["shape"][:2]
seen = np.array(picture.size, float)
if steps["resize"] == "crop":
    seen = np.array((width, height)) * min(seen / (width, height))
margin = (picture.size - seen * steps.get("crop_share", 1)) / 2
box = (*margin, *(picture.size - margin))
# Pillow anti-aliases, like the filter "smooth". Where steps["filter"] is "bilinear", cv2.resize is the match.
if steps["resize"] == "letterbox":
    picture = ImageOps.pad(picture.crop(box), (width, height), Image.Resampling.BILINEAR)
else:
    picture = picture.resize((width, height), Image.Resampling.BILINEAR, box)
values = np.asarray(picture, np.float32).reshape(steps["shape"])
if steps["colours"] == "bgr":
    values = values[..., ::-1]
values = (values - steps["mean"]) / steps["std"]
if steps["channels_first"]:
    values = np.moveaxis(values, -1, 0)
if steps["type"] != "float32":
    limits = np.iinfo(steps["type"])
    values = np.clip(np.rint(values / (steps["scale"] or 1)) + (steps["zero_point"] or 0), limits.min, limits.max)

interpreter = Interpreter(model_path=model_path)
interpreter.allocate_tensors()
interpreter.set_tensor(interpreter.get_input_details()[0]["index"], values[None].astype(steps["type"]))
interpreter.invoke()

outputs = interpreter.get_output_details()
scores, *extras = (interpreter.get_tensor(output["index"]).ravel() for output in outputs)
best = int(scores.argmax())
if len(scores) == 1 < len(labels):  # one value for two classes: a chance, or else a logit
    scale, zero = outputs[0]["quantization"]
    best = int((float(scores[0]) - zero) * (scale or 1) > steps["second_class_above"])
print(labels[best] + (f" (exit {extras[0][0]}, novelty {extras[1][0]:.1f})" if extras else ""))
