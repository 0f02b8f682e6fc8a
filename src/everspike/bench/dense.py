"""A network's layers as a dense int8 graph in ONNX Runtime: a cost to compare with, not a model.

It has no neurons, so its output means nothing. As in our engine, the first layer runs once.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from everspike.errors import require
from everspike.network import Network


def dense_int8(network: Network, steps: int, threads: int) -> Callable[[np.ndarray], Any]:
    """A function of one uint8 (1, channel, height, width) picture."""
    onnx, runtime = require("onnx", "peers"), require("onnxruntime", "peers")
    constants = {
        "unit": np.float32(1),
        "small": np.float32(0.002),
        "zero": np.uint8(0),
        "signed_zero": np.int8(0),
        "readout": network.readout.weight,
    }
    nodes: list[Any] = []

    def add(operation: str, *others: str, **options: Any) -> None:
        source, result = f"x{len(nodes)}", f"x{len(nodes) + 1}"
        inputs = [source] * steps if operation == "Concat" else [source, *others]
        nodes.append(onnx.helper.make_node(operation, inputs, [result], **options))

    def pool(window: tuple[int, int]) -> None:
        if window != (1, 1):
            # Its int8 average is slow enough to take a quarter of the run. A maximum is not.
            add("MaxPool", kernel_shape=window, strides=window)

    for index, layer in enumerate(network.layers):
        pool(layer.pool)
        constants[f"w{index}"] = layer.weight.transpose(3, 2, 0, 1)
        quantised = "unit", "zero", f"w{index}", "small", "signed_zero", "unit", "zero"
        add("QLinearConv", *quantised, pads=[layer.padding] * 4, strides=[layer.stride] * 2)
        if index == 0 and steps > 1:
            add("Concat", axis=0)
    pool(network.readout.pool)
    add("Transpose", perm=[0, 2, 3, 1])
    add("Flatten")
    add("MatMulInteger", "readout")

    _, height, width, channels = network.input.shape
    describe, types = onnx.helper.make_tensor_value_info, onnx.TensorProto
    graph = onnx.helper.make_graph(
        nodes,
        "dense",
        [describe("x0", types.UINT8, [1, channels, height, width])],
        [describe(f"x{len(nodes)}", types.INT32, None)],
        [onnx.numpy_helper.from_array(np.array(value), name) for name, value in constants.items()],
    )
    opsets = [onnx.helper.make_opsetid("", 17)]
    model = onnx.helper.make_model(graph, opset_imports=opsets, ir_version=9)
    options = runtime.SessionOptions()
    options.intra_op_num_threads = threads
    # Threads that spin between calls would slow whichever contender is next.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    session = runtime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    return lambda picture: session.run(None, {"x0": picture})
