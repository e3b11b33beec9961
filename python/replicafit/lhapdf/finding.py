"""Where a set is: in a folder, in a downloaded archive, or where LHAPDF would look."""

import os
import re
import shutil
import sys
from pathlib import Path

from replicafit.support.files import is_packed
from replicafit.support.typing import PathLike


def search_path() -> list[Path]:
    """LHAPDF's own order. It reads `LHAPATH` only if `LHAPDF_DATA_PATH` is not set, and here
    that then comes last. A path that ends in two colons rules out the rest."""
    variables = [os.environ[name] for name in ("LHAPDF_DATA_PATH", "LHAPATH") if name in os.environ]
    first, *later = variables or [""]
    roots = first.split(os.pathsep)
    if not first.endswith(2 * os.pathsep):
        program = shutil.which("lhapdf-config")
        prefixes = [sys.prefix, *([str(Path(program).resolve().parents[1])] if program else [])]
        roots += [os.path.join(prefix, "share", "LHAPDF") for prefix in prefixes]
        roots += [root for variable in later for root in variable.split(os.pathsep)]
    return [Path(root) for root in roots if root]


def info_file(folder: Path) -> Path:
    """The one named after the folder, or else the only one, as in a folder that was renamed."""
    named = folder / f"{Path(os.path.abspath(folder)).name}.info"
    others = [] if os.path.isfile(named) else list(folder.glob("[!.]*.info"))
    return others[0] if len(others) == 1 else named


def split_member(source: PathLike) -> tuple[Path, int | None]:
    """`NAME/3` is member 3 of a set."""
    path = Path(source)
    numbered = len(path.parts) > 1 and re.fullmatch(r"[0-9]{1,9}", path.name)
    return (path.parent, int(path.name)) if numbered and not os.path.exists(path) else (path, None)


def find_set(source: PathLike) -> Path | None:
    """The folder or the tar file that a path, an info file or a name stands for, if any."""
    path = split_member(source)[0]
    if is_packed(path):
        return path
    if path.suffix == ".info" and os.path.isfile(path):
        return path.parent
    folders = [path]
    if len(path.parts) == 1 and not os.path.isfile(path):
        folders += [root / path for root in search_path()]
    sets = [f for f in folders if os.path.isfile(f / f"{f.name}.info")]
    return next(filter(os.path.isdir, [*sets, path]), None)
