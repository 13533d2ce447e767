"""The environment in which a user's Python runs: data scripts, checkers and references."""

import os
import site


def script_environment() -> dict[str, str]:
    return {
        # HOME is the scratch folder, so a script must be told where `pip install --user` put things.
        "PYTHONUSERBASE": site.getuserbase(),
        "OPENBLAS_NUM_THREADS": "1",
        "OMP_NUM_THREADS": "1",
        **{name: os.environ[name] for name in ("PYTHONPATH", "LD_LIBRARY_PATH") if name in os.environ},
    }
