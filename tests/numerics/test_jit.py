import subprocess
import sys

KERNEL = """
from cavity.numerics.jit import kernel
from shop.pieces import twice
from shop.constants import SHIFT

@kernel
def apply(x):
    return twice(x) + SHIFT
"""
PIECE = "from cavity.numerics.jit import inlined\n@inlined\ndef twice(x):\n    return {} * x\n"


def test_a_cached_kernel_is_used_until_anything_in_it_changes(tmp_path):
    (package := tmp_path / "shop").mkdir()
    (package / "main.py").write_text(KERNEL)

    def value_and_cache_hits(factor, shift):
        (package / "pieces.py").write_text(PIECE.format(factor))
        (package / "constants.py").write_text(f"SHIFT = {shift}")
        program = "from shop.main import apply; print(apply(10), len(apply.stats.cache_hits))"
        return subprocess.check_output([sys.executable, "-Bc", program], cwd=tmp_path, text=True).split()

    assert value_and_cache_hits(2, 1) == ["21", "0"]
    assert value_and_cache_hits(2, 1) == ["21", "1"]
    assert value_and_cache_hits(3, 1) == ["31", "0"]
    assert value_and_cache_hits(3, 2) == ["32", "0"]
