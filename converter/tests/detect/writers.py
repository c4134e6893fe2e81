"""Two writers with one interface, so that a tiny network is described once and saved as ONNX or as TFLite."""

import numpy as np
import onnx
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers
from onnx import helper, numpy_helper

from edge_pad_converter._graph import add_tensor, empty_model, made, new_op, pack


class Onnx:
    suffix, channel_axis = ".onnx", 1

    def __init__(self, height, width):
        self.nodes, self.constants, self.shapes, self.input = [], [], {"x": (1, 3, height, width)}, "x"

    def constant(self, values):
        if isinstance(values, str):
            return values
        name, values = f"c{len(self.constants)}", np.asarray(values)
        self.constants.append(numpy_helper.from_array(values.astype("f4" if values.dtype.kind == "f" else "i8"), name))
        self.shapes[name] = values.shape
        return name

    def op(self, kind, inputs, shape, outputs=1, **attributes):
        names = [f"t{len(self.nodes)}.{number}" for number in range(outputs)]
        self.nodes.append(helper.make_node(kind, list(map(self.constant, inputs)), names, **attributes))
        self.shapes |= dict.fromkeys(names, tuple(shape))
        return names[0] if outputs == 1 else names

    def conv(self, x, weights, bias, stride):
        _, _, rows, columns = self.shapes[x]
        shape = (1, len(bias), rows // stride, columns // stride)
        pads = [(weights.shape[1] - stride) // 2] * 4
        return self.op("Conv", [x, weights.transpose(0, 3, 1, 2), bias], shape, strides=[stride] * 2, pads=pads)

    def upsample(self, x):
        _, channels, rows, columns = self.shapes[x]
        shape = (1, channels, 2 * rows, 2 * columns)
        return self.op("Resize", [x, "", "", shape], shape, mode="nearest")

    def cells(self, x):
        return self.transpose(self.reshape(x, (1, self.shapes[x][1], np.prod(self.shapes[x][2:]))), (0, 2, 1))

    def reshape(self, x, shape):
        return self.op("Reshape", [x, shape], shape)

    def transpose(self, x, order):
        return self.op("Transpose", [x], [self.shapes[x][axis] for axis in order], perm=order)

    def columns(self, x, start, stop):
        return self.op("Slice", [x, [start], [stop], [-1]], (*self.shapes[x][:-1], stop - start))

    def join(self, parts, axis):
        shape = list(self.shapes[parts[0]])
        shape[axis] = sum(self.shapes[part][axis] for part in parts)
        return self.op("Concat", parts, shape, axis=axis)

    def unary(self, kind, x):
        return self.op(kind, [x], self.shapes[x])

    def binary(self, kind, x, y):
        x, y = self.constant(x), self.constant(y)
        return self.op(kind, [x, y], np.broadcast_shapes(self.shapes[x], self.shapes[y]))

    def weighted_sum(self, x, weights):
        return self.op("MatMul", [x, weights[:, None]], (*self.shapes[x][:-1], 1))

    def file(self, *outputs, about=None):
        source = helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, self.shapes["x"])
        sinks = [helper.make_empty_tensor_value_info(name) for name in outputs]
        graph = helper.make_graph(self.nodes, "tiny", [source], sinks, self.constants)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
        helper.set_model_props(model, about or {})
        return onnx.shape_inference.infer_shapes(model).SerializeToString()


class Tflite:
    suffix, channel_axis = ".tflite", 3

    def __init__(self, height, width):
        self.model, self.shapes = empty_model(), {}
        self.graph = self.model.subgraphs[0]
        self.input = self.tensor((1, height, width, 3))

    def tensor(self, shape):
        index = add_tensor(self.model, self.graph, shape=[int(size) for size in shape])
        self.shapes[index] = tuple(shape)
        return index

    def constant(self, values):
        if isinstance(values, int):
            return values
        values = np.asarray(values)
        index = add_tensor(self.model, self.graph, values.astype("f4" if values.dtype.kind == "f" else "i4"))
        self.shapes[index] = values.shape
        return index

    def op(self, kind, inputs, shape, options=None):
        inputs, output = list(map(self.constant, inputs)), self.tensor(shape)
        self.graph.operators.append(new_op(self.model, kind, inputs, [output], options))
        return output

    def conv(self, x, weights, bias, stride):
        _, rows, columns, _ = self.shapes[x]
        options = made(schema.Conv2DOptionsT, strideW=stride, strideH=stride)
        return self.op("CONV_2D", [x, weights, bias], (1, rows // stride, columns // stride, len(bias)), options)

    def upsample(self, x):
        _, rows, columns, channels = self.shapes[x]
        return self.op("RESIZE_NEAREST_NEIGHBOR", [x, (2 * rows, 2 * columns)], (1, 2 * rows, 2 * columns, channels))

    def cells(self, x):
        return self.reshape(x, (1, np.prod(self.shapes[x][1:3]), self.shapes[x][3]))

    def reshape(self, x, shape):
        return self.op("RESHAPE", [x, shape], shape)

    def transpose(self, x, order):
        return self.op("TRANSPOSE", [x, order], [self.shapes[x][axis] for axis in order])

    def columns(self, x, start, stop):
        shape = (*self.shapes[x][:-1], stop - start)
        return self.op("SLICE", [x, [0] * (len(shape) - 1) + [start], shape], shape)

    def join(self, parts, axis):
        shape = list(self.shapes[parts[0]])
        shape[axis] = sum(self.shapes[part][axis] for part in parts)
        return self.op("CONCATENATION", parts, shape, made(schema.ConcatenationOptionsT, axis=axis))

    def unary(self, kind, x):
        options = made(schema.SoftmaxOptionsT, beta=1.0) if kind == "Softmax" else None
        return self.op("LOGISTIC" if kind == "Sigmoid" else kind.upper(), [x], self.shapes[x], options)

    def binary(self, kind, x, y):
        x, y = self.constant(x), self.constant(y)
        shape = np.broadcast_shapes(self.shapes[x], self.shapes[y])
        return self.op(kind.upper(), [x, y], shape, getattr(schema, f"{kind}OptionsT")())

    def weighted_sum(self, x, weights):
        return self.conv(x, weights.reshape(1, 1, 1, -1), np.zeros(1), 1)

    def ssd_ending(self, boxes, scores, anchors, classes, **changes):
        """Its outputs: boxes, classes, scores and their number."""
        outputs = [self.tensor(()) for _ in range(4)]
        code = {"builtinCode": 32, "deprecatedBuiltinCode": 32, "customCode": b"TFLite_Detection_PostProcess"}
        self.model.operatorCodes.append(made(schema.OperatorCodeT, **code))
        options = {"max_detections": 200, "max_classes_per_detection": 1, "num_classes": classes}
        options |= {"nms_score_threshold": 0.0, "nms_iou_threshold": 0.6, **{f"{axis}_scale": 5.0 for axis in "xywh"}}
        self.graph.operators.append(
            made(
                schema.OperatorT,
                opcodeIndex=len(self.model.operatorCodes) - 1,
                inputs=[boxes, scores, self.constant(anchors)],
                outputs=outputs,
                customOptions=list(flexbuffers.Dumps(options | changes)),
            )
        )
        return outputs

    def file(self, *outputs, about=None):
        self.graph.inputs, self.graph.outputs = [self.input], list(outputs)
        return pack(self.model)
