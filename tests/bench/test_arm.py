from everspike.bench.arm import count_instructions

LOG = """\
IN: main
0x00400580:  d503201f  nop
0x00400584:  d280001d  movz     x29, #0
0x00400588:  97fffff0  bl       #0x400548

Trace 0: 0x7f01 [0000000001009331/0000000000400580/00000001/00000200] main
----------------
IN: loop
0x00400548:  f1000400  subs     x0, x0, #1
0x0040054c:  54ffffe1  b.ne     #0x400548

Trace 0: 0x7f02 [0000000001009331/0000000000400548/00000001/00000200] loop
Trace 0: 0x7f02 [0000000001009331/0000000000400548/00000001/00000200] loop
"""


def test_each_entry_counts_its_whole_block():
    assert count_instructions(LOG.splitlines()) == 3 + 2 * 2
