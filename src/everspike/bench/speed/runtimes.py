"""ONNX Runtime and OpenVINO, each set up for the least time on one sample."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from everspike.errors import require


class Compiled(NamedTuple):
    ready: Callable[[np.ndarray], Callable[[], Any]]
    """Binds a sample, and gives the call that is timed."""
    output: Callable[[], np.ndarray]
    """That of the first sample, just after its call."""
    kernels: list[str]
    """What runs each convolution and matrix product, as the runtime reports it."""
    int8: bool
    """Whether all of those take bytes."""


def onnx_runtime(model: bytes, threads: int) -> Compiled:
    onnx, runtime = require("onnx", "peers"), require("onnxruntime", "peers")
    runtime.disable_telemetry_events()
    options = runtime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 3
    # Threads that spin between calls would slow whichever contender is next.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    with tempfile.TemporaryDirectory() as folder:
        options.optimized_model_filepath = str(Path(folder, "optimised.onnx"))
        session = runtime.InferenceSession(model, options, ["CPUExecutionProvider"])
        nodes = onnx.load(options.optimized_model_filepath).graph.node
    kernels = [n.op_type for n in nodes if any(k in n.op_type for k in ("Conv", "MatMul", "Gemm"))]
    bindings = []

    def ready(sample: np.ndarray) -> Callable[[], Any]:
        bindings.append(binding := session.io_binding())
        binding.bind_cpu_input("sample", sample)
        binding.bind_output(session.get_outputs()[0].name)
        return lambda: session.run_with_iobinding(binding)

    int8 = all(name.startswith("Q") or "Integer" in name for name in kernels)
    return Compiled(ready, lambda: bindings[0].copy_outputs_to_cpu()[0], kernels, int8)


def openvino(model: bytes, threads: int) -> Compiled:
    import openvino

    settings = {
        "INFERENCE_NUM_THREADS": threads,
        "PERFORMANCE_HINT": "LATENCY",
        # It has no floating-point convolution to run, and bfloat16 fails when limited to AVX2.
        "INFERENCE_PRECISION_HINT": "f32",
        "ENABLE_CPU_PINNING": False,
    }
    core = openvino.Core()
    compiled = core.compile_model(core.read_model(model), "CPU", settings)
    request, kernels = compiled.create_infer_request(), []
    for operation in compiled.get_runtime_model().get_ordered_ops():
        kind, code, precision = (
            operation.get_rt_info()[key].astype(str)
            for key in ("layerType", "primitiveType", "runtimePrecision")
        )
        if kind in ("Convolution", "FullyConnected", "MatMul"):
            kernels.append(f"{code} {precision}")
    # The base class's method leaves out the Python wrapper's sorting of arguments.
    infer = openvino._pyopenvino.InferRequest.infer

    def ready(sample: np.ndarray) -> Callable[[], Any]:
        tensor = openvino.Tensor(sample, shared_memory=True)
        return lambda: infer(request, tensor, True, False)

    int8 = all(name.endswith(("u8", "i8")) for name in kernels)
    return Compiled(ready, lambda: request.get_output_tensor().data.copy(), kernels, int8)


RUNTIMES = {"ONNX Runtime": onnx_runtime, "OpenVINO": openvino}
