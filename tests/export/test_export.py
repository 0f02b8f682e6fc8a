import json
import subprocess
import sys
from dataclasses import replace

import nir
import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from graphs import (
    Grower,
    random_inputs,
    random_mobilenet,
    random_network,
    random_resnet,
    random_transformer,
)
from hard_graphs import halves_case, random_tangle, rounding_case
from samples import changed, drawings, refusal, succeed, untrained_model
from snntorch.import_nir import import_from_nir

from everspike import ModelError
from everspike.adaptation.regulation import Adaptation
from everspike.assemble import measured
from everspike.bank.head import directions
from everspike.engine import reference
from everspike.export import export, nir_graph, onnx_graph
from everspike.export.onnx_nodes import OnnxBuilder, products
from everspike.fewshot import normalise
from everspike.graph import INPUT, Add, Conv, Fire, Input, MaxPool
from everspike.inputs import FORMATS, Encoder, EventFormat, ImageFormat, SoundFormat
from everspike.model import Model

PICTURES = [picture for shape in range(6) for picture in drawings(shape, range(20, 24))]
BIAS = np.full(12, 0.01234, np.float32)
"""Without one, the test model's round scales put voltages exactly on thresholds."""


def session(content):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(content, options)


def prepared(model, samples=PICTURES):
    return np.stack([model.state.format.prepare(sample) for sample in samples])


def taught(model):
    model.learn_classes({"horse": drawings(3), "éléphant": drawings(4, range(1))})
    return model


def with_layers(model, steps=4, **changes):
    network = model.state.network
    own = {Conv: {"bias": changes.pop("bias")} if "bias" in changes else {}, Fire: changes}
    nodes = tuple(replace(node, **own.get(type(node), {})) for node in network.nodes)
    return changed(model, network=replace(network, nodes=nodes, steps=steps))


def model_of(network):
    """A taught model round a network for 16 by 16 drawings."""
    form = ImageFormat(16, 16, 1, invert=True)
    return taught(Model(measured(form, Encoder(), network, random_inputs(network, 1), {})))


@pytest.mark.parametrize(
    ("method", "code"),
    [("whitened", "direct"), ("safa", "direct"), ("whitened", "latency"), ("whitened", "phase")],
)
def test_onnx_runtime_gives_our_answers_for_base_and_learned_classes(method, code, tmp_path):
    model = taught(untrained_model(method, code=code))
    export(model, tmp_path / "model.onnx")
    onnx.checker.check_model(tmp_path / "model.onnx", full_check=True)
    runtime = session(tmp_path / "model.onnx")
    names = json.loads(runtime.get_modelmeta().custom_metadata_map["classes"])
    labels, scores, *known = runtime.run(None, {"input": prepared(model)})
    ours = model.predict(PICTURES)
    assert [names[label] for label in labels] == [each.label for each in ours]
    assert "horse" in {each.label for each in ours}
    np.testing.assert_allclose(scores, model.scores(PICTURES), atol=3e-4)
    assert [flags.tolist() for flags in known] == [[each.known for each in ours]] * (
        method != "safa"
    )


def test_onnx_says_which_samples_resemble_no_class(model):
    scores = model.scores(PICTURES).max(1)
    least = float(np.sort(scores)[5:7].mean())
    calibration = replace(model.state.bank.calibration, known_score=least)
    runtime = session(onnx_graph.to_onnx(changed(model, calibration=calibration)))
    assert runtime.run(["known"], {"input": prepared(model)})[0].tolist() == list(scores > least)


@pytest.mark.parametrize("form", [SoundFormat(), EventFormat(34, 34, 16, 12), ImageFormat(8, 12)])
def test_the_metadata_rebuilds_the_preprocessing(form):
    model = untrained_model(form=form)
    frames = np.random.default_rng(0).integers(0, 256, (2, *form.shape), np.uint8)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(type(form), "prepare", lambda _, sample: sample)
        patch.setattr(type(form), "examples", lambda _, sample: [sample])
        model.learn_classes({"one": [frames[0]], "two": [frames[1]]})
        expected = model.scores(list(frames))
    runtime = session(onnx_graph.to_onnx(model))
    stated = json.loads(runtime.get_modelmeta().custom_metadata_map["preprocessing"])
    assert FORMATS[stated["kind"]](**stated["settings"]) == form
    assert runtime.get_inputs()[0].shape[1:] == stated["shape"] == list(form.shape)
    np.testing.assert_allclose(runtime.run(["scores"], {"input": frames})[0], expected, atol=3e-4)


def onnx_products(network, inputs):
    """The readout's integer products, from the graph without its classes."""
    add, tensor = OnnxBuilder(), onnx.helper.make_tensor_value_info
    result = products(add, network, onnx_graph._encoded(add, Encoder(), network))
    source = tensor("input", onnx.TensorProto.UINT8, inputs.shape)
    target = tensor(result, onnx.TensorProto.FLOAT, None)
    graph = onnx.helper.make_graph(add.nodes, "products", [source], [target], add.constants)
    opsets = [onnx.helper.make_opsetid("", onnx_graph.OPSET)]
    built = onnx.helper.make_model(graph, opset_imports=opsets, ir_version=onnx_graph.IR_VERSION)
    return session(built.SerializeToString()).run(None, {"input": inputs})[0]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    "make", [random_network, random_resnet, random_mobilenet, random_transformer, random_tangle]
)
def test_onnx_matches_the_reference_exactly_on_any_network(make, seed):
    network = make(seed)
    inputs = random_inputs(network, 2, seed)
    assert np.array_equal(onnx_products(network, inputs), reference.run(network, inputs).products)


def test_onnx_gives_a_mobilenets_labels():
    model = model_of(random_mobilenet(0, Input(1, 16, 16, 1)))
    (labels,) = session(onnx_graph.to_onnx(model)).run(["label"], {"input": prepared(model)})
    assert [model.classes[n] for n in labels] == [each.label for each in model.predict(PICTURES)]
    assert len(set(labels)) == 2


@pytest.mark.parametrize("case", [rounding_case, halves_case])
def test_onnx_rounds_as_the_engine_does(case):
    network, inputs = case()
    assert np.array_equal(onnx_products(network, inputs), reference.run(network, inputs).products)


def in_snntorch(graph, inputs, steps):
    """The output summed over steps, and each layer's spikes as (sample, step, y, x, channel)."""
    module, fired = import_from_nir(graph), {}
    for name, part in module.named_children():
        if "_lif" in name:
            record = fired.setdefault(int(name[5:].split("_")[0]), [])
            part.register_forward_hook(lambda _, __, spikes, to=record: to.append(spikes))
    frames = torch.from_numpy(inputs).float().permute(1, 0, 4, 2, 3)
    with torch.no_grad():
        total = sum(module(frames[step % len(frames)])[0] for step in range(steps))
    stacked = [
        torch.stack(fired[index]).unflatten(0, (steps, -1)).sum(1) for index in sorted(fired)
    ]
    return total.numpy(), [each.permute(1, 0, 3, 4, 2).numpy() for each in stacked]


def assert_same_spikes(network, inputs, theirs):
    for index, sample in enumerate(inputs):
        ours = reference.trace(network, sample)
        assert ours[-1].any()
        for expected, found in zip(ours, theirs, strict=True):
            assert np.array_equal(found[index], expected)


@pytest.mark.parametrize(
    ("method", "code", "steps", "neurons"),
    [
        ("safa", "direct", 4, {}),
        ("whitened", "rate", 4, {"leak": 0.9}),
        ("whitened", "direct", 4, {"leak": 1.0}),
        ("whitened", "direct", 1, {"burst": 4}),
    ],
)
def test_snntorch_runs_the_nir_file_with_our_spikes(method, code, steps, neurons, tmp_path):
    model = taught(with_layers(untrained_model(method, code=code), steps, bias=BIAS, **neurons))
    export(model, tmp_path / "model.nir")
    graph, pictures = nir.read(tmp_path / "model.nir"), PICTURES[::4]
    encoder = Encoder(**json.loads(graph.metadata["encoder"]))
    inputs = np.stack([encoder.encode(frames) for frames in prepared(model, pictures)])
    total, spikes = in_snntorch(graph, inputs, graph.metadata["steps"])
    assert_same_spikes(model.state.running, inputs, spikes)
    features = model.state.bank.head(model.extractor.engine.run(inputs).products)
    length = np.linalg.norm(features, axis=1, keepdims=True)
    np.testing.assert_allclose(total / length, model.scores(pictures), atol=1e-3)
    assert json.loads(graph.metadata["classes"]) == model.classes


def test_both_formats_carry_adaptation_feedback_and_a_calibrated_head(model, tmp_path):
    plain, random = with_layers(model, bias=BIAS), np.random.default_rng(0)
    factors = random.uniform(0.7, 1.3, 24).astype(np.float32)
    repair = Adaptation(1.37, factors, random.integers(-300, 300, 48), samples=200)
    model = taught(Model(replace(plain.state, adaptation=repair)))
    before = model.scores(PICTURES)
    model.feedback(drawings(5), "horse", right=True)
    assert abs(model.scores(PICTURES) - before).max() > 0.01
    axes = np.linalg.qr(random.normal(size=(48, 3)))[0].T
    head = model.state.bank.head.damped(axes, np.array([0.9, 0.7, 0.5]))
    model = changed(model, head=head)
    unpenalised = model.scores(PICTURES)
    rivals = directions(head(model.extractor.features(prepared(model, PICTURES[:3]))))
    calibration = replace(model.state.bank.calibration, rival_weight=0.5)
    model = changed(model, head=replace(head, rivals=rivals), calibration=calibration)
    expected, inputs = model.scores(PICTURES), prepared(model)
    assert abs(expected - unpenalised).max() > 0.4
    assert abs(expected[:, 1:4] - plain.scores(PICTURES)).max() > 0.01
    (scores,) = session(onnx_graph.to_onnx(model)).run(["scores"], {"input": inputs})
    np.testing.assert_allclose(scores, expected, atol=3e-4)
    export(model, tmp_path / "model.nir")
    total, _ = in_snntorch(nir.read(tmp_path / "model.nir"), inputs, 4)
    np.testing.assert_allclose(normalise(total), normalise(unpenalised), atol=1e-3)


def test_nir_holds_sums_shortcuts_groups_pools_and_several_stages(tmp_path):
    graph = Grower(0, Input(1, 16, 16, 1), 1)
    largest = graph.add(MaxPool(graph.conv(INPUT, 12, 3, fill=(90,)), (3, 3), (2, 2), 1))
    first = graph.fire(largest, 2)
    second = graph.fire(graph.conv(first, 12, 3, groups=12), 3)
    parts = graph.conv(graph.gather([first, second]), 12, 3), graph.scale(first)
    third = graph.fire(graph.add(Add(parts)), 3)
    pooled = graph.fire(graph.conv(graph.gather([third], (2, 2)), 12, 3, fill=(2,) * 12), 3)
    parts = graph.conv(third, 12, 3, stride=2), graph.conv(second, 12, stride=2)
    last = graph.gather([pooled, graph.fire(graph.add(Add(parts)), 3)])
    model = model_of(graph.read_out([second, last], pools=[(8, 4), (2, 2)]))
    export(model, tmp_path / "model.nir")
    inputs = prepared(model, PICTURES[::6])
    total, spikes = in_snntorch(nir.read(tmp_path / "model.nir"), inputs, 1)
    assert_same_spikes(model.state.network, inputs, spikes)
    np.testing.assert_allclose(normalise(total), normalise(model.scores(PICTURES[::6])), atol=1e-3)


def test_nir_time_constants_are_physical(model, tmp_path):
    export(with_layers(model, leak=0.75), tmp_path / "model.nir")
    graph = nir.read(tmp_path / "model.nir")
    neuron = graph.nodes["layer1_lif1"]
    assert graph.metadata["dt"] == nir_graph.DT == 1e-4
    assert neuron.tau.shape == (12, 8, 8)
    found = [neuron.tau, neuron.r, neuron.v_threshold, neuron.v_reset, neuron.v_leak]
    assert [np.unique(each).item() for each in found] == pytest.approx([4e-4, 4, 1, 0, 0])


def test_what_a_format_cannot_express_is_refused_and_the_old_file_stays(model, tmp_path):
    empty = untrained_model(form=SoundFormat())
    for subject, name, reason in [
        (with_layers(model, burst=4), "old.nir", "bursts over several steps.*--neuron lif"),
        (with_layers(model, 1, burst=17), "old.nir", "up to 17 spikes.*export to ONNX"),
        (model_of(random_transformer(0, Input(1, 16, 16, 1))), "old.nir", "export to ONNX"),
        (untrained_model(code="rate"), "old.onnx", "rate encoder"),
        (empty, "old.onnx", "no classes"),
        (model, "old.tflite", "must end in .onnx or .nir"),
    ]:
        (tmp_path / name).write_text("old")
        with pytest.raises(ModelError, match=reason):
            export(subject, tmp_path / name, force=True)
        assert (tmp_path / name).read_text() == "old"


def test_a_failed_write_leaves_the_old_export(model_file, tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    (tmp_path / "old.onnx").write_text("old")
    monkeypatch.setattr("os.fsync", full)
    assert "No space left" in refusal("export", model_file, "-o", tmp_path / "old.onnx", "--force")
    assert (tmp_path / "old.onnx").read_text() == "old"


def test_the_command_never_replaces_the_model(model_file, tmp_path):
    (tmp_path / "link.onnx").symlink_to(model_file)
    assert "the model itself" in refusal(
        "export", model_file, "-o", tmp_path / "link.onnx", "--force"
    )
    assert "does not exist" in refusal("export", model_file, "-o", tmp_path / "no" / "model.nir")
    assert "3 classes" in succeed("export", model_file, "-o", tmp_path / "model.ONNX")


def test_an_export_is_replaced_only_by_force_and_is_as_private_as_its_model(model_file, tmp_path):
    target = tmp_path / "model.onnx"
    target.write_text("old")
    model_file.chmod(0o600)
    assert "--force" in refusal("export", model_file, "-o", target)
    assert target.read_text() == "old"
    succeed("export", model_file, "-o", target, "--force")
    assert onnx.load(target).producer_name == "everspike"
    assert target.stat().st_mode & 0o077 == 0


def test_exporting_needs_no_torch(model_file, tmp_path):
    script = (
        "import sys; sys.modules['torch'] = None\n"
        "import everspike, everspike.export as e\n"
        "for path in sys.argv[2:]: e.export(everspike.load(sys.argv[1]), path)"
    )
    targets = [tmp_path / "model.nir", tmp_path / "model.onnx"]
    subprocess.run([sys.executable, "-c", script, model_file, *targets], check=True)
    assert "classes" in nir.read(targets[0]).nodes
    assert onnx.load(targets[1]).producer_name == "everspike"
