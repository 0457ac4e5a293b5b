import os
import subprocess
import sys
from pathlib import Path

import pytest

PIECE = "from mpc.kernels.jit import inline\n\n@inline\ndef piece(x):\n    return x + {}\n"
WHOLE = """
from mpc.kernels.jit import i64, kernel
from pieces import piece

@kernel(i64)
def whole(x):
    return piece(x)

print(whole(0), sum(whole.stats.cache_hits.values()))
"""


@pytest.fixture
def run(tmp_path):
    """The kernel's result, and whether it came from the cache."""
    (tmp_path / "whole.py").write_text(WHOLE)

    def run(step, **settings):
        (tmp_path / "pieces.py").write_text(PIECE.format(step))
        environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[3])} | settings
        environment.pop("NUMBA_CACHE_DIR", None)
        return subprocess.check_output([sys.executable, "-B", "whole.py"], cwd=tmp_path, env=environment).split()

    return run


def test_a_kernel_is_compiled_again_when_a_piece_from_another_file_changes(run):
    assert [run(1), run(1), run(2)] == [[b"1", b"0"], [b"1", b"1"], [b"2", b"0"]]


def test_a_cached_kernel_runs_without_the_compiler_being_set_up(run, tmp_path):
    (tmp_path / "whole.py").write_text(WHOLE + "import sys; print('numba.np.arraymath' in sys.modules)")
    assert [run(1), run(1)] == [[b"1", b"0", b"True"], [b"1", b"1", b"False"]]


def test_a_cache_that_cannot_be_read_is_done_without(run, tmp_path):
    run(1)
    (index,) = tmp_path.glob("__pycache__/*.nbi")
    index.unlink()
    index.mkdir()
    assert run(1) == [b"1", b"0"]


def test_a_cache_that_cannot_be_written_is_done_without(run, tmp_path):
    (tmp_path / "__pycache__").touch()
    assert run(1, XDG_CACHE_HOME=str(tmp_path / "__pycache__" / "below")) == [b"1", b"0"]
