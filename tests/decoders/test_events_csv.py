"""However a table of events is saved, it gives the same events or says what is unclear."""

import numpy as np
import pytest
from event_files import random_events

from everspike.errors import InputError
from everspike.inputs.events import read_events

EVENTS = random_events(np.random.default_rng(0), 300, duration=30_000)


def table(row, header=""):
    """Format each event; s and ms are its time in those units, and sign its polarity as -1 or 1."""
    return header + "".join(
        row.format(t=t, x=x, y=y, p=p, s=t / 1e6, ms=t / 1e3, sign=2 * p - 1, on=bool(p))
        for t, x, y, p in EVENTS.tolist()
    )


SAME = {
    "no header": table("{t},{x},{y},{p}\n"),
    "no header, time last": table("{x},{y},{p},{t}\n"),
    "no header, time third": table("{x},{y},{t},{sign}\n"),
    "no header, seconds and spaces": table("{s:.9f}  {x} {y} {p}\n"),
    "no header, words": table("{t},{x},{y},{on}\n"),
    "order and case": table("{p},{y},{t},{x}\n", "Polarity,Y,TimeStamp,X\n"),
    "byte-order mark": table("{t},{x},{y},{p}\r\n", "\ufefft,x,y,p\r\n"),
    "byte-order mark alone": table("{t},{x},{y},{p}\n", "\ufeff"),
    "decimal commas": table("{s};{x};{y};{sign}\n", "t;x;y;p\n").replace(".", ","),
    "decimal commas alone": table("{s};{x};{y};{p}\n").replace(".", ","),
    "tabs and milliseconds": table("{ms}\t{x}\t{y}\t{p}\n", "time (ms)\tx\ty\tp\n"),
    "nanoseconds": table("{t}000,{x},{y},{p}\n", "t_ns,x,y,p\n"),
    "micro sign": table("{t},{x},{y},{p}\n", "t [µs],x [px],y [px],p\n"),
    "savetxt": table("{t:.18e} {x:.18e} {y:.18e} {p:.18e}\n", "# t x y p\n"),
    "quotes and padding": table('"{t}", "{x}", {y} ,{p},,\n\n', '"t", "x", y ,p,,\n'),
    "index and note": table("7,{t},{x},{y},{on},fine\n", ",t,x,y,on,note\n"),
    "title": table("{t},{x},{y},{p}\n", "Left camera,,,\n% made today\n,,,\nt,x,y,p\n"),
    "faery": table("{t},{x},{y},{p}\n", "t,x@34,y@34,on\n"),
    "commas at the end": table("{t},{x},{y},{p},,\n", "t,x,y,p,,\n"),
    "a comment in a column of notes": table("a,{t},{x},{y},{p}\n#,1,1,1,1\n", "n,t,x,y,p\n"),
    "no last newline": table("{x},{y},{p},{t}\n").rstrip(),
}

UNCLEAR = {
    "may be seconds or a smaller unit; name the time column": table("{ms},{x},{y},{p}\n"),
    "polarity column is unclear; add a header": "10,0,5,1\n20,1,3,0\n",
    "time column is unclear; add a header": "10,2,5,1\n20,3,6,0\n",
    "x and y columns are unclear": table("{x},{t},{y},{p}\n"),
    "5 columns and no header": table("{t},{x},{y},{p},9\n"),
    "has no p among its columns": "t,x,y\n1,2,3\n",
    "has no t among its columns": "a,b,c,d\n1,2,3,0\n",
    "more than one x": "t,x,X,y,p\n1,2,3,4,0\n",
    "line 3 is cut short": "t,x,y,p\n1,2,3,0\n4,5",
    "is cut short inside its last line": table("{x},{y},{p},{t}\n")[:-3],
    "line 2 is too long": "t,x,y,p\n0,5,2,1,0\n",
    "line 3 has 'abc' where a number belongs": "t,x,y,p\n1,2,3,0\n4,abc,6,1\n",
    "line 1 has '#N/A'": "#N/A,2,3,0\n4,5,6,1\n",
    "line 3 is too long": "t,x,y,p,\n1,2,3,0,\n0,5,2,1,0\n",
    "line 70002 has 'x'": "t,x,y,p\n" + "100,2,3,0\n" * 70_000 + "x,2,3,0\n",
    "1.060, whose mark may separate thousands": "t_ms;x;y;p\n998;2;3;0\n1.060;2;3;0\n",
    "2.500, whose mark may separate thousands": "t_us\tx\ty\tp\n2,500\t2\t3\t0\n",
    "polarity = 2": "t,x,y,p\n1,2,3,2\n",
    "x = 2.5": "t,x,y,p\n1,2.5,3,1\n",
    "y = -3": "t,x,y,p\n1,2,-3,1\n",
    "t = nan": "t,x,y,p\nnan,2,3,1\n",
    "too large to be in microseconds": "t,x,y,p\n1700000000000000000,2,3,1\n",
    "holds no events": "t,x,y,p\n",
}


@pytest.mark.parametrize("form", SAME)
def test_the_same_events(tmp_path, form):
    (tmp_path / "a.csv").write_bytes(SAME[form].encode())
    assert read_events(tmp_path / "a.csv").events.tolist() == EVENTS.tolist()


@pytest.mark.parametrize("cause", UNCLEAR)
def test_a_message_names_the_cause(tmp_path, cause):
    (tmp_path / "a.csv").write_bytes(UNCLEAR[cause].encode())
    with pytest.raises(InputError, match=rf"a\.csv: .*{cause}"):
        read_events(tmp_path / "a.csv")


def test_text_in_another_encoding(tmp_path):
    (tmp_path / "a.csv").write_text("t,x,y,p\n1,2,3,0\n", encoding="utf-16")
    with pytest.raises(InputError, match="not UTF-8"):
        read_events(tmp_path / "a.csv")
