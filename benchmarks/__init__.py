"""Benchmarks of hetreg against peer libraries: `python -m benchmarks [suite ...]`.

A suite is a module in this package with a docstring and a function `run(sizes)` that yields
`ResultRow`s.
"""

import os

# Must precede the import of numpy: use one BLAS thread and the native kernels of this processor.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
os.environ.pop("OPENBLAS_CORETYPE", None)
os.environ.pop("OPENBLAS_L2_SIZE", None)
