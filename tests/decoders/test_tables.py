"""Tables of labels, however they were saved."""

import pytest

from everspike.bench.datasets.events import read_gestures
from everspike.errors import InputError

CLEAN = "class,startTime_usec,endTime_usec\n1,100,250\n11,300,420\n"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace("250", "2.5E+02"),
        CLEAN.replace(",", ";").upper(),
        CLEAN.replace(",", "\t").replace("_", " "),
        "\ufeffUser 1,,\n\n" + CLEAN.replace("\n", ",\r\n,,\r\n"),
        'note,endtime_usec, Class ,starttime_usec\n"a, b",250,1,100.0\n,420,11,300\n',
    ],
)
def test_the_same_gestures(tmp_path, text):
    (tmp_path / "a.csv").write_bytes(text.encode())
    assert read_gestures(tmp_path / "a.csv") == [(1, 100, 250), (11, 300, 420)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace("class", "kind"), "has no header that names each of class"),
        (CLEAN + "2,500,5.3E+07\n", "line 4 has .* whole microseconds"),
        (CLEAN.partition("\n")[0], "lists no gestures"),
        (CLEAN + "2,500\n", "line 4 has 2 of 3 values"),
        (CLEAN + "12,500,600\n", "line 4 has .* a class from 1 to 11"),
        (CLEAN + "2,500,60", "line 4 has .* a later end"),
        (CLEAN + "2,500.000,600.000\n", "line 4 has .* whole microseconds"),
    ],
)
def test_a_message_names_the_cause(tmp_path, text, cause):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(InputError, match=rf"a\.csv: {cause}"):
        read_gestures(tmp_path / "a.csv")
