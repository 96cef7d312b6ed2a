"""List a mesh's parts, for --drop, with their extents in the file's coordinates."""

import argparse
from collections import defaultdict
from pathlib import Path

from lbc_pose.ship.cad import load_cad
from lbc_pose.ship.formats import FORMATS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("mesh", type=Path, help=FORMATS)


def run(arguments: argparse.Namespace) -> None:
    cad, faces_of = load_cad(arguments.mesh), defaultdict(list)
    for face, name in enumerate(cad.names()):
        faces_of[name].append(face)
    print(f"{'triangles':>10}{'x':>22}{'y':>22}{'z':>22}  name")
    for name, faces in sorted(faces_of.items()):
        corners = cad.mesh.vertices[cad.mesh.faces[faces]].reshape(-1, 3)
        spans = (f"{values.min():.5g} to {values.max():.5g}" for values in corners.T.round(4))
        print(f"{len(faces):>10,}{''.join(f' {span:>21}' for span in spans)}  {name}")
