import platform
import subprocess
import sys

import pytest

SCRIPT = """
import resource, numpy as np
from mpc.kernels.allocator import keep_freed_memory
keep_freed_memory()
x = np.ones(1 << 18)
for turn in range(21):
    if turn == 1:
        before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    sum([x + 1, x + 2, x + 3, x + 4])
print(resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before)
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc is tuned")
def test_temporaries_stop_faulting_once_the_heap_has_grown():
    pages_in_one_temporary = 512
    assert int(subprocess.check_output([sys.executable, "-c", SCRIPT])) < pages_in_one_temporary
