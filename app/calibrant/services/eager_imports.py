"""Load the SciPy modules that `core` imports lazily, so that no decision or job waits for them.

pyarrow is omitted: it would enlarge every idle worker, and its import starts a thread, which is
unsafe in the forkserver. A job that reads Parquet imports it.
"""

import scipy.ndimage
import scipy.optimize
import scipy.sparse
import scipy.special  # noqa: F401
