"""Where the programs that Tocsin runs are looked for."""

import os
import sys
from pathlib import Path


def program_path() -> str:
    # Last, so that a tool installed beside Tocsin is found.
    return os.pathsep.join([os.environ.get("PATH", os.defpath), str(Path(sys.executable).parent)])
