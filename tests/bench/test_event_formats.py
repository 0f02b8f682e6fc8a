import json

from event_files import events_of, write_atis
from samples import refusal, succeed


def test_a_folder_of_recordings_is_checked(tmp_path):
    (folder := tmp_path / "real").mkdir()
    write_atis(folder / "a.bin", events_of([(5, 1, 9, 1), (8, 7, 2, 0)]))
    facts = {"event_count": 2, "on_count": 1, "first_timestamp_us": 5, "max_xy": [7, 9]}
    command = "bench", "event-formats", "--data", folder, "--out", tmp_path / "out"
    assert "has no expected.json" in refusal(*command)
    for last, run, said in ((8, succeed, "a.bin"), (9, refusal, "was expected")):
        expected = {"a.bin": {**facts, "last_timestamp_us": last}}
        (folder / "expected.json").write_text(json.dumps(expected))
        assert said in run(*command)
