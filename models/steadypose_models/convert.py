"""TensorFlow Lite to ONNX, for the operators that BlazePose, the hand network and the SSD use.

The original keeps images as NHWC, and the ONNX graph as NCHW. Casting, channel order and
normalising become part of the graph, so no inference back end has to repeat them.
"""

from typing import Any

import numpy as np
import onnx
import tflite
from numpy.typing import ArrayLike, NDArray
from onnx import TensorProto, helper, numpy_helper

from steadypose_models.catalogue import Network

OPSET = 13  # old enough for the TensorRT of JetPack 6
IR_VERSION = 8

_TO_NCHW = (0, 3, 1, 2)
_TO_NHWC = (0, 2, 3, 1)
_DTYPES = {
    tflite.TensorType.FLOAT32: np.float32,
    tflite.TensorType.FLOAT16: np.float16,
    tflite.TensorType.INT32: np.int32,
}
_INDEX_VECTORS = {
    tflite.SparseIndexVector.Int32Vector: tflite.Int32Vector,
    tflite.SparseIndexVector.Uint16Vector: tflite.Uint16Vector,
    tflite.SparseIndexVector.Uint8Vector: tflite.Uint8Vector,
}

Operator = Any
"""A flatbuffer table; the `tflite` package has no types."""


def tflite_to_onnx(content: bytes, network: Network) -> onnx.ModelProto:
    """A graph from `images`, uint8 BGR of shape (batch, height, width, 3), to `network.outputs`."""
    model = _Converter(content).convert(network)
    onnx.checker.check_model(model)
    return model


def _table(kind: Any, union: Any) -> Any:
    table = kind()
    table.Init(union.Bytes, union.Pos)
    return table


def _densify(values: NDArray[Any], tensor: Any) -> NDArray[Any]:
    """Expand a tensor whose last axis is stored as compressed sparse rows."""
    shape = tensor.ShapeAsNumpy()
    axis = tensor.Sparsity().DimMetadata(len(shape) - 1)
    starts = _table(_INDEX_VECTORS[axis.ArraySegmentsType()], axis.ArraySegments()).ValuesAsNumpy()
    columns = _table(_INDEX_VECTORS[axis.ArrayIndicesType()], axis.ArrayIndices()).ValuesAsNumpy()
    dense = np.zeros((len(starts) - 1, shape[-1]), values.dtype)
    dense[np.repeat(np.arange(len(dense)), np.diff(starts.astype(np.int64))), columns] = values
    return dense.reshape(shape)


class _Converter:
    """Walks back from the wanted outputs. Each operator has a method of its own name."""

    def __init__(self, content: bytes) -> None:
        self._model = tflite.Model.GetRootAs(content, 0)
        self._graph = self._model.Subgraphs(0)
        operators = map(self._graph.Operators, range(self._graph.OperatorsLength()))
        self._makers = {operator.Outputs(0): operator for operator in operators}
        self._values: dict[int, str] = {}
        self._nodes: list[onnx.NodeProto] = []
        self._weights: list[TensorProto] = []

    def convert(self, network: Network) -> onnx.ModelProto:
        source = self._graph.Inputs(0)
        self._values[source] = self._normalised("images", *network.input_range)
        by_name = {self._graph.Tensors(i).Name().decode(): i for i in self._graph.OutputsAsNumpy()}
        wanted = {name: by_name[original] for name, original in network.outputs}
        for tensor in self._ancestors(list(wanted.values())):
            operator = self._makers[tensor]
            self._values[tensor] = getattr(self, f"_{self._kind(operator).lower()}")(operator)
        outputs = []
        for name, tensor in wanted.items():
            self._nodes.append(helper.make_node("Identity", [self._values[tensor]], [name]))
            shape = self._shape(tensor)
            shape = [shape[axis] for axis in _TO_NCHW] if len(shape) == 4 else shape
            outputs.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", *shape[1:]]))
        images = helper.make_tensor_value_info(
            "images", TensorProto.UINT8, ["batch", *self._shape(source)[1:]]
        )
        graph = helper.make_graph(self._nodes, network.name, [images], outputs, self._weights)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=IR_VERSION)

    def _ancestors(self, tensors: list[int]) -> list[int]:
        """The computed tensors that these depend on, in the order of computation."""
        needed = set(tensors)
        for tensor, operator in reversed(self._makers.items()):
            if tensor in needed and self._kind(operator) not in ("DEQUANTIZE", "DENSIFY"):
                needed.update(operator.InputsAsNumpy())
            else:
                needed.discard(tensor)
        return [tensor for tensor in self._makers if tensor in needed]

    def _kind(self, operator: Operator) -> str:
        return tflite.opcode2name(self._model.OperatorCodes(operator.OpcodeIndex()).BuiltinCode())

    def _shape(self, tensor: int) -> list[int]:
        return self._graph.Tensors(tensor).ShapeAsNumpy().tolist()

    def _array(self, index: int) -> NDArray[Any]:
        """A constant tensor, with any dequantising and densifying done."""
        if index in self._makers:
            return self._array(self._makers[index].Inputs(0)).astype(np.float32)
        tensor = self._graph.Tensors(index)
        values = self._model.Buffers(tensor.Buffer()).DataAsNumpy().view(_DTYPES[tensor.Type()])
        return _densify(values, tensor) if tensor.Sparsity() else values.reshape(self._shape(index))

    def _constant(self, values: ArrayLike, dtype: type[np.generic] = np.float32) -> str:
        self._weights.append(numpy_helper.from_array(np.asarray(values, dtype), f"w{len(self._weights)}"))
        return self._weights[-1].name

    def _node(self, kind: str, *inputs: str, **attributes: Any) -> str:
        name = f"{kind}{len(self._nodes)}"
        self._nodes.append(helper.make_node(kind, inputs, [name], name, **attributes))
        return name

    def _inputs(self, operator: Operator) -> list[str]:
        return [self._values[tensor] for tensor in operator.InputsAsNumpy() if tensor in self._values]

    def _normalised(self, images: str, black: float, white: float) -> str:
        bgr = self._node("Transpose", self._node("Cast", images, to=TensorProto.FLOAT), perm=_TO_NCHW)
        rgb = self._node("Gather", bgr, self._constant([2, 1, 0], np.int64), axis=1)
        scaled = self._node("Mul", rgb, self._constant((white - black) / 255))
        return self._node("Add", scaled, self._constant(black)) if black else scaled

    def _activated(self, value: str, options: Any) -> str:
        match options.FusedActivationFunction():
            case tflite.ActivationFunctionType.NONE:
                return value
            case tflite.ActivationFunctionType.RELU:
                return self._node("Relu", value)
            case tflite.ActivationFunctionType.RELU6:
                return self._node("Clip", value, self._constant(0), self._constant(6))
            case other:
                raise NotImplementedError(f"fused activation {other}")

    def _window(self, operator: Operator, options: Any, kernel: tuple[int, ...]) -> dict[str, Any]:
        """Kernel, strides and padding. Where SAME padding is odd, the extra pixel goes at the end."""
        strides = np.array([options.StrideH(), options.StrideW()])
        before, after = self._shape(operator.Inputs(0))[1:3], self._shape(operator.Outputs(0))[1:3]
        padding = np.maximum((np.array(after) - 1) * strides + kernel - before, 0)
        pads = np.concatenate([padding // 2, padding - padding // 2])
        return {"kernel_shape": kernel, "strides": strides.tolist(), "pads": pads.tolist()}

    def _convolution(self, operator: Operator, kind: Any, weights: NDArray[Any], groups: int) -> str:
        options = _table(kind, operator.BuiltinOptions())
        constants = self._constant(weights), self._constant(self._array(operator.Inputs(2)))
        window = self._window(operator, options, weights.shape[2:])
        value = self._node("Conv", *self._inputs(operator), *constants, group=groups, **window)
        return self._activated(value, options)

    def _conv_2d(self, operator: Operator) -> str:
        weights = self._array(operator.Inputs(1)).transpose(_TO_NCHW)
        return self._convolution(operator, tflite.Conv2DOptions, weights, 1)

    def _depthwise_conv_2d(self, operator: Operator) -> str:
        weights = self._array(operator.Inputs(1)).transpose(3, 0, 1, 2)
        channels = self._shape(operator.Inputs(0))[3]
        return self._convolution(operator, tflite.DepthwiseConv2DOptions, weights, channels)

    def _max_pool_2d(self, operator: Operator) -> str:
        options = _table(tflite.Pool2DOptions, operator.BuiltinOptions())
        window = self._window(operator, options, (options.FilterHeight(), options.FilterWidth()))
        return self._activated(self._node("MaxPool", *self._inputs(operator), **window), options)

    def _add(self, operator: Operator) -> str:
        options = _table(tflite.AddOptions, operator.BuiltinOptions())
        return self._activated(self._node("Add", *self._inputs(operator)), options)

    def _mean(self, operator: Operator) -> str:
        """It is over an image's height and width."""
        return self._node("Flatten", self._node("GlobalAveragePool", *self._inputs(operator)))

    def _fully_connected(self, operator: Operator) -> str:
        constants = (self._constant(self._array(operator.Inputs(it))) for it in (1, 2))
        value = self._node("Gemm", *self._inputs(operator), *constants, transB=1)
        return self._activated(value, _table(tflite.FullyConnectedOptions, operator.BuiltinOptions()))

    def _pad(self, operator: Operator) -> str:
        pads = self._array(operator.Inputs(1))[list(_TO_NCHW)].T.ravel()
        return self._node("Pad", *self._inputs(operator), self._constant(pads, np.int64))

    def _logistic(self, operator: Operator) -> str:
        return self._node("Sigmoid", *self._inputs(operator))

    def _resize_bilinear(self, operator: Operator) -> str:
        options = _table(tflite.ResizeBilinearOptions, operator.BuiltinOptions())
        mode = "align_corners" if options.AlignCorners() else "asymmetric"
        mode = "half_pixel" if options.HalfPixelCenters() else mode
        # Scales, unlike sizes, leave the batch free.
        scales = np.divide(self._shape(operator.Outputs(0)), self._shape(operator.Inputs(0)))[list(_TO_NCHW)]
        inputs = *self._inputs(operator), "", self._constant(scales)
        return self._node("Resize", *inputs, mode="linear", coordinate_transformation_mode=mode)

    def _depth_to_space(self, operator: Operator) -> str:
        size = _table(tflite.DepthToSpaceOptions, operator.BuiltinOptions()).BlockSize()
        return self._node("DepthToSpace", *self._inputs(operator), blocksize=size, mode="DCR")

    def _reshape(self, operator: Operator) -> str:
        (nhwc,) = self._inputs(operator)
        if self._kind(self._makers[operator.Inputs(0)]) not in ("RESHAPE", "CONCATENATION"):  # still NCHW
            nhwc = self._node("Transpose", nhwc, perm=_TO_NHWC)
        return self._node(
            "Reshape", nhwc, self._constant([-1, *self._shape(operator.Outputs(0))[1:]], np.int64)
        )

    def _concatenation(self, operator: Operator) -> str:
        axis = _table(tflite.ConcatenationOptions, operator.BuiltinOptions()).Axis()
        return self._node("Concat", *self._inputs(operator), axis=axis)
