import numpy as np
import pytest

from everspike.answers import Detection
from everspike.decoders.labels import Label, read_labels
from everspike.errors import InputError
from everspike.inputs.sound.scoring import score_recording

soundfile = pytest.importorskip("soundfile")


@pytest.fixture
def labels(tmp_path):
    def write(text, encoding="utf-8"):
        (tmp_path / "labels.txt").write_bytes(text.encode(encoding))
        return tmp_path / "labels.txt"

    return write


@pytest.mark.parametrize(
    "text",
    [
        "1.500000\t2.000000\tzoom in\n3.000000\t3.000000\tné\n",
        "\ufeff3\t3\tne\u0301 \r\n\r\n1,5\t2,0\tzoom in\t\r\n",
        '1.5\t2\t"zoom in"\n\\\t200.0\t4000.0\n\t\t\n3\t3\tné',
    ],
)
def test_labels_as_they_are_saved(labels, text):
    assert read_labels(labels(text)) == [Label(1.5, 2, "zoom in"), Label(3, 3, "né")]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("1;2;up", "tabs"),
        ("nan\t2\tup", "seconds"),
        ("2\t1\tup", "ends before"),
        ("1\t2\t", "name"),
    ],
)
def test_a_bad_line_is_named(labels, line, cause):
    with pytest.raises(InputError, match=f"line 2.*{cause}"):
        read_labels(labels(f"0\t1\tup\n{line}\n"))


def test_another_encoding_is_named(labels):
    with pytest.raises(InputError, match="UTF-8"):
        read_labels(labels("0\t1\tup\n", "utf-16"))


def test_hits_delay_and_false_triggers_worked_by_hand(tmp_path, labels):
    said = {
        1.8: Detection("up", 1, True, 1.0, 1.5),  # A hit, 0.3 s late,
        2.0: Detection("up", 1, True, 1.2, 1.7),  # and its repeat.
        3.7: Detection("up", 1, True, 3.0, 3.5),  # The wrong label.
        5.6: Detection("down", 0, False, 5.0, 5.5),  # Below the threshold.
        7.6: Detection("down", 1, True, 7.0, 7.4),  # A hit, 0.1 s late.
    }

    def stream(chunks):
        for count, _ in enumerate(chunks, 1):
            if count / 50 in said:
                yield said[count / 50]

    soundfile.write(recording := tmp_path / "room.wav", np.zeros(72_000), 8000)
    text = "1\t1.5\tup\n3\t3.5\tdown\n5\t5.5\tdown\n7\t7.5\tdown\n"
    result = score_recording(stream, ["up", "down"], recording, labels(text))
    assert (result["words"], result["hits"], result["false_triggers_per_hour"]) == (4, 2, 800)
    assert (result["median_delay"], result["longest_delay"]) == pytest.approx((0.2, 0.3))
    assert [label["start"] for label in result["missed"] + result["false"]] == [3, 5, 1.2, 3]

    assert score_recording(stream, ["up"], recording, labels(text), True)["hit_rate"] == 1
    with pytest.raises(InputError, match="no class 'down'"):
        score_recording(stream, ["up"], recording, labels(text))
    with pytest.raises(InputError, match=r"lasts 9\.00 s"):
        score_recording(stream, ["up"], recording, labels("1000\t1500\tup"))
