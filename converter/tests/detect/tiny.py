"""Untrained detectors of each family, a few kilobytes large, that find something in most pictures."""

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from edge_pad_converter._graph import add_tensor

STRIDES = (8, 16, 32)


class Tiny:
    def __init__(self, writer, classes=3, size=(96, 128), white=1.0):
        self.w, self.classes, self.size, self.random = writer(*size), classes, size, np.random.default_rng(classes)
        fine = self.layer(self.w.input, 8, 8, gain=3 / white)
        middle = self.layer(fine, 2, 2)
        coarse = self.layer(middle, 2, 2)
        middle = self.layer(self.w.join([middle, self.w.upsample(coarse)], self.w.channel_axis), 1, 1)
        self.features = dict(zip(STRIDES, (fine, middle, coarse), strict=True))

    def conv(self, x, channels, side=1, stride=1, gain=1.0, bias=0.0):
        inputs = self.w.shapes[x][self.w.channel_axis]
        weights = self.random.normal(0, gain / side / inputs**0.5, (channels, side, side, inputs))
        return self.w.conv(x, weights, self.random.normal(bias, 0.1, channels), stride)

    def layer(self, x, side=3, stride=1, gain=2.0):
        x = self.conv(x, 8, side, stride, gain)
        return self.w.binary("Mul", x, self.w.unary("Sigmoid", x))

    def cells(self, stride):
        rows, columns = (side // stride for side in self.size)
        return np.array([(x, y) for y in range(rows) for x in range(columns)], float)

    def unit(self, stride):
        """A .tflite gives boxes as shares of the picture."""
        return np.full(2, float(stride)) / (self.size[::-1] if self.w.suffix == ".tflite" else 1)

    def yolov8_table(self, corners=False):
        w, levels = self.w, []
        for stride, x in self.features.items():
            cells = self.cells(stride) + 0.5
            bins = w.cells(self.conv(self.layer(x), 64, bias=np.tile(-0.5 * np.arange(16), 4)))
            chances = w.unary("Softmax", w.reshape(bins, (1, len(cells), 4, 16)))
            sides = w.reshape(w.weighted_sum(chances, np.arange(16.0)), (1, len(cells), 4))
            first, last = w.binary("Sub", cells, w.columns(sides, 0, 2)), w.binary("Add", cells, w.columns(sides, 2, 4))
            if not corners:
                first, last = w.binary("Mul", w.binary("Add", first, last), [0.5]), w.binary("Sub", last, first)
            scores = w.unary("Sigmoid", w.cells(self.conv(self.layer(x), self.classes, bias=-1.0)))
            levels.append(w.join([*(w.binary("Mul", part, self.unit(stride)) for part in (first, last)), scores], 2))
        return w.join(levels, 1)

    def yolov8(self, about=None):
        return self.w.file(self.w.transpose(self.yolov8_table(), (0, 2, 1)), about=about)

    def yolov5(self):
        w, levels, width = self.w, [], 5 + self.classes
        for stride, x in self.features.items():
            cells, anchors = self.cells(stride), self.random.uniform(1, 4, (3, 2))
            table = w.reshape(w.cells(self.conv(x, 3 * width)), (1, len(cells), 3, width))
            if w.suffix == ".onnx":  # PyTorch lists each anchor's cells in turn, and TensorFlow each cell's anchors
                table, anchors = w.transpose(table, (0, 2, 1, 3)), anchors[:, None]
            else:
                cells = cells[:, None]
            table = w.unary("Sigmoid", table)
            centres = w.binary("Add", w.binary("Mul", w.columns(table, 0, 2), [2.0]), cells - 0.5)
            sizes = w.columns(table, 2, 4)
            sizes = w.binary("Mul", w.binary("Mul", sizes, sizes), 4 * anchors)
            parts = [
                *(w.binary("Mul", part, self.unit(stride)) for part in (centres, sizes)),
                w.columns(table, 4, width),
            ]
            levels.append(w.reshape(w.join(parts, 3), (1, 3 * len(cells), width)))
        return w.file(w.join(levels, 1))

    def yolox_table(self, decoded):
        w, levels = self.w, []
        for stride, x in self.features.items():
            own = self.layer(x)
            boxes, objectness = w.cells(self.conv(own, 4, gain=0.3, bias=0.7)), self.conv(own, 1, bias=0.5)
            scores = [
                w.unary("Sigmoid", w.cells(head)) for head in (objectness, self.conv(self.layer(x), self.classes))
            ]
            if decoded:
                parts = [
                    w.binary("Add", w.columns(boxes, 0, 2), self.cells(stride)),
                    w.unary("Exp", w.columns(boxes, 2, 4)),
                ]
                boxes = w.binary("Mul", w.join(parts, 2), [float(stride)])
            levels.append(w.join([boxes, *scores], 2))
        return w.join(levels, 1)

    def yolox(self, decoded=False):
        return self.w.file(self.yolox_table(decoded))

    def ssd(self, order=(0, 1, 2, 3), **options):
        w, x, cells = self.w, self.features[16], (self.cells(16) + 0.5) * 16 / self.size[::-1]
        scores = w.unary("Sigmoid", w.cells(self.conv(x, self.classes + 1, bias=-0.5)))
        anchors = np.concatenate([cells[:, ::-1], np.full_like(cells, 0.3)], axis=1)
        outputs = w.ssd_ending(w.cells(self.conv(x, 4)), scores, anchors, self.classes, **options)
        return w.file(*(outputs[place] for place in order))

    def suppressing(self, columns=("box", "score", "class"), most=300, gain=1.0):
        """An ONNX YOLOv8 that keeps each cell's best class. `columns` orders "batch", "box", "score" and "class".

        A `gain` on the scores makes an ending that cannot be cut.
        """
        w, table = self.w, self.yolov8_table(corners=True)
        boxes, scores = w.columns(table, 0, 4), w.columns(table, 4, 4 + self.classes)
        scores = w.binary("Mul", scores, [gain])
        best = w.op("ReduceMax", [scores], (1, -1, 1), axes=[2])
        label = w.op("Cast", [w.op("ArgMax", [scores], (), axis=2)], (1, -1, 1), to=1)
        chosen = w.op("NonMaxSuppression", [boxes, w.transpose(best, (0, 2, 1)), [most], [0.7], [0.25]], (-1, 3))
        rows = w.op("Gather", [chosen, np.array(2)], (-1,), axis=1)
        parts = {
            name: w.op("Gather", [part, rows], w.shapes[part], axis=1)
            for name, part in {"box": boxes, "score": best, "class": label}.items()
        }
        parts["batch"] = w.op("Mul", [parts["score"], [0.0]], (1, -1, 1))
        return w.file(w.join([parts[name] for name in columns], 2))

    def masking(self, threshold, stored):
        """A TFLite YOLOv8 that zeroes scores under a threshold, `stored` in that type, and keeps the best."""
        w, table = self.w, self.yolov8_table(corners=True)
        cells = w.shapes[table][1]

        def op(kind, inputs, shape, tensor_type):
            output = w.op(kind, inputs, shape)
            w.graph.tensors[output].type = tensor_type
            return output

        line = add_tensor(w.model, w.graph, np.array([threshold], stored))
        line = line if stored == "f4" else w.op("DEQUANTIZE", [line], (1,))
        rows = w.reshape(w.columns(table, 0, 5), (cells, 5))
        scores = w.reshape(w.binary("Mul", w.columns(rows, 4, 5), [0.7]), (cells,))
        mask = w.op("CAST", [op("GREATER", [scores, line], (cells,), schema.TensorType.BOOL)], (cells,))
        best = w.op("TOPK_V2", [w.binary("Mul", scores, mask), np.array([20])], (20,))
        places = add_tensor(w.model, w.graph, shape=[20], type=schema.TensorType.INT32)
        w.graph.operators[-1].outputs.append(places)
        boxes, best = w.op("GATHER", [w.columns(rows, 0, 4), places], (20, 4)), w.reshape(best, (20, 1))
        return w.file(w.reshape(w.join([boxes, best, w.binary("Mul", best, [0.0])], 1), (1, 20, 6)))

    def pooled(self, ending):
        w, x = self.w, self.features[32]
        rows, columns = (side // 32 for side in self.size)
        assert rows == columns
        return w.file(w.unary(ending, w.reshape(self.conv(x, self.classes, rows, rows), (1, self.classes))))
