from hypothesis import example, given, settings
from hypothesis import strategies as st

from xgb.data.delimited import _filled, _grid, _regular_grid

FIELDS = ["", "a", " b ", "é", "#", "\\", "\0", "x^", '""', '"c"', '","', '"d""e"', '"\\"']
FAULTS = ['"', 'f"g', '"h"i', ' "j"', '"k" ', '"l\nm"', '"n\\"o"', ",", "\n"]


@st.composite
def files(draw):
    width, fields = (
        draw(st.integers(1, 3)),
        st.sampled_from(FIELDS + draw(st.lists(st.sampled_from(FAULTS), max_size=2))),
    )
    rows = draw(st.lists(st.lists(fields, min_size=width, max_size=width), min_size=1, max_size=4))
    return "\n".join(map(",".join, rows)) + draw(st.sampled_from(["", "\n", "\n\n"])), width


@settings(deadline=None)
@given(files(), st.sampled_from(",\t|"))
@example(("x^2,b\n1,2", 2), ",")
@example(('a,b\n","\n', 2), ",")
@example(("a,b\n1,2,3\n4\n", 2), ",")
def test_a_file_that_passes_for_regular_has_the_cells_and_lines_that_duckdb_finds(file, separator):
    data, width = _filled(file[0].replace(",", separator).encode()), file[1]
    if quick := _regular_grid(data, separator, width):
        grid, lines = _grid("file", data, separator, width)
        assert [(*row, None, None, None) for row in quick[0].rows()] == grid.rows()
        assert quick[1].tolist() == lines.tolist()
