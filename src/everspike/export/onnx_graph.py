"""A model as an ONNX graph: its encoder, its network and its classes."""

import numpy as np

from everspike.bank import Bank
from everspike.bank.head import GRID
from everspike.errors import ModelError
from everspike.export.description import describe, feature_bias
from everspike.export.onnx_nodes import OnnxBuilder, products
from everspike.graph import Network
from everspike.inputs import Encoder
from everspike.model import Model
from everspike.version import __version__

OPSET = 13
IR_VERSION = 7


def _encoded(add: OnnxBuilder, encoder: Encoder, network: Network) -> list[str]:
    def frame(index: int) -> str:
        picked = add("Gather", add.cast("input"), np.array(index, np.int64), axis=1)
        return add("Transpose", picked, perm=[0, 3, 1, 2])

    if encoder.code == "direct":
        return [frame(step % network.input.frames) for step in range(network.steps)]
    if encoder.code == "rate":
        raise ModelError(
            "ONNX cannot express the rate encoder, whose noise is a hash of the sample: "
            "export to NIR, or train with another --encoder"
        )
    tables = encoder.encode(np.arange(256, dtype=np.uint8).reshape(1, 1, 1, -1))
    values = add.cast(frame(0), "INT64")
    return [add("Gather", table.ravel().astype(np.float32), values) for table in tables]


def _scores(add: OnnxBuilder, bank: Bank, features: str) -> str:
    """From the features after the head's scale and bias."""
    head, prototypes = bank.head, bank.prototypes
    if len(head.axes):
        axes = add.cast(head.axes)
        shares = add("Mul", add("MatMul", features, add("Transpose", axes)), head.damping)
        features = add("Sub", features, add("MatMul", shares, axes))
    length = add("Max", add("ReduceL2", features, axes=[1]), 1e-18)
    direction = add("Round", add("Mul", add("Div", features, length), GRID))
    weights = prototypes.weights.T / np.float32(GRID)
    if not (len(head.rivals) and prototypes.rival_weight):
        return add("MatMul", direction, weights, name="scores")
    nearest = add("ReduceMax", add("MatMul", direction, add.cast(head.rivals.T)), axes=[1])
    penalty = add("Mul", add("Relu", nearest), prototypes.rival_weight / GRID**2)
    return add("Sub", add("MatMul", direction, weights), penalty, name="scores")


def to_onnx(model: Model) -> bytes:
    add, network, bank = OnnxBuilder(), model.state.running, model.state.bank
    found = products(add, network, _encoded(add, model.state.encoder, network))
    features = add("Add", add("Mul", found, bank.head.scale), feature_bias(model))
    scores = _scores(add, bank, features)
    add("ArgMax", scores, name="label", axis=1, keepdims=0)

    helper, types = add.onnx.helper, add.onnx.TensorProto
    tensor = helper.make_tensor_value_info
    outputs = [
        tensor("label", types.INT64, ["samples"]),
        tensor("scores", types.FLOAT, ["samples", len(model.classes)]),
    ]
    if (least := model.state.bank.calibration.known_score) is not None:
        add("GreaterOrEqual", add("ReduceMax", scores, axes=[1], keepdims=0), least, name="known")
        outputs.append(tensor("known", types.BOOL, ["samples"]))
    inputs = [tensor("input", types.UINT8, ["samples", *model.state.format.shape])]
    exported = helper.make_model(
        helper.make_graph(add.nodes, "everspike", inputs, outputs, add.constants),
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
        producer_name="everspike",
        producer_version=__version__,
    )
    helper.set_model_props(exported, describe(model))
    return exported.SerializeToString()
