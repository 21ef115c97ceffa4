"""Write the bundled model: a 14 x 14 spin glass, as an edge list."""

from pathlib import Path

import numpy as np
from scipy import sparse

from cavity import generators

rng = np.random.default_rng(14)
J = generators.random_couplings(generators.lattice((14, 14)), 0.45, seed=rng)
both = sparse.triu(J + sparse.diags_array(rng.normal(0, 0.2, 196))).tocoo()
rows = "".join(f"{i},{j},{value:.3f}\n" for i, j, value in zip(both.row, both.col, both.data, strict=True))
Path(__file__).with_name("glass.csv").write_text("i,j,value\n" + rows)
