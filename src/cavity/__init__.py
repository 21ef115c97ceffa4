"""Inference on discrete graphical models beyond belief propagation.

>>> import cavity
>>> result = cavity.infer(cavity.ising([[0, 0.5], [0.5, 0]], h=[0.3, 0]))
>>> result.method, result.magnetizations.round(3).tolist()
('exact', [0.291, 0.135])
"""

import lazy_loader

# The names in __init__.pyi load on first use, so that `cavity --help` imports no numerical library.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
