from dataclasses import replace

from samples import succeed, write_drawings

from everspike.bench.continual import federated
from everspike.bench.report import read


def test_merging_and_training_start_alike_and_count_their_bytes(tmp_path, monkeypatch):
    plans = {"few": replace(federated.TRAINING["few"], rounds=8, turnout=1, batch_size=4)}
    monkeypatch.setattr(federated, "TRAINING", plans)
    monkeypatch.setattr(federated, "RATES", (1e-6, 0.01))
    data = write_drawings(tmp_path / "data", range(4), range(60))
    shown = succeed(
        "bench", "continual", data, "--clients", 3, "--seeds", 1, "--out", tmp_path / "out"
    )
    merging, fedavg, fedlec = read(tmp_path / "out/result.json")["federated"]
    assert "FedLEC" in shown and merging["examples"] == fedavg["examples"] <= 3 * 4 * 5
    assert merging["accuracy"] > 0.8 and min(fedavg["new_accuracy"], fedlec["new_accuracy"]) > 0.3
    assert fedavg["rate"] == fedlec["rate"] == 0.01
    (start,) = tmp_path.glob("out/runs/*/start.espk")
    assert 6 * start.stat().st_size < merging["bytes"] < 7 * start.stat().st_size
    assert fedavg["bytes"] == fedlec["bytes"] > 8 * 3 * 2 * 3 * start.stat().st_size
