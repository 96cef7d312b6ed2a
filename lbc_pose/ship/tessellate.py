"""STEP or IGES to GLB, as a program of its own: OpenCASCADE prints its complaints, and may crash or hang."""

import sys
from pathlib import Path

import cascadio

if __name__ == "__main__":
    source, kind, tolerance_mm, target = sys.argv[1:]
    glb = cascadio.load(Path(source).read_bytes(), kind, tol_linear=float(tolerance_mm))  # type: ignore[arg-type]
    Path(target).write_bytes(glb)
