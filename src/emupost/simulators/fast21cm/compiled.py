"""numba, set up once for all of emupost's loops."""

import numba
import platformdirs

# By default numba would cache beside the source, which may be a shared installation.
numba.config.CACHE_DIR = numba.config.CACHE_DIR or platformdirs.user_cache_dir("emupost")  # type: ignore[attr-defined]

compiled = numba.njit(cache=True, error_model="numpy")
