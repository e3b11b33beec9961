"""PineAPPL's FK tables, as weights on the fitted flavours."""

import json
import warnings
from collections.abc import Sequence
from importlib.util import find_spec
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from replicafit.measurement import Kernel, QuadraticKernel
from replicafit.partons import flavours, tables
from replicafit.partons.flavours import FLAVOURS
from replicafit.support.errors import ArgumentError, FormatError, ReplicafitWarning
from replicafit.support.typing import Floats

SUFFIXES = (".pineappl.lz4", ".pineappl")
PROTON = 2212
# The order in which the evolution basis takes the quarks.
QUARKS = (2, 1, 3, 4, 5, 6)


class FkTable(NamedTuple):
    path: Path
    q0: float
    x: Floats
    weights: Floats
    """Of x f: (bins, flavours, nodes), with the last two again for a second hadron."""
    places: dict[str, Floats]
    """Each bin's centre, by the table's own labels."""


def _partons(pid: int, evolution_basis: bool) -> dict[int, float]:
    """100 is the singlet, 100 + n^2 - 1 the T of n quarks, and 200 on are the same for valence."""
    if not (evolution_basis and pid >= 100):
        return {pid or 21: 1}
    count, sign = round((pid % 100 + 1) ** 0.5), 1 if pid < 200 else -1
    shares = [1] * len(QUARKS) if count == 1 else [1] * (count - 1) + [1 - count]
    quarks = dict(zip(QUARKS, shares, strict=False))
    return {**quarks, **{-quark: sign * share for quark, share in quarks.items()}}


def _open(path: Path) -> Any:
    if find_spec("pineappl") is None:
        raise ArgumentError("FK tables are read by a package: pip install 'replicafit[partons]'")
    from pineappl import fk_table, grid

    problem = "is not a PineAPPL file, or is damaged"
    try:
        found = grid.Grid.read(str(path))
        problem = "is a grid and not an FK table: evolve it to Q0 first, with pineko or pineappl"
        if [any(order.as_tuple()) for order in found.orders()] == [False]:
            return fk_table.FkTable(found)
    except KeyboardInterrupt, SystemExit, MemoryError:
        raise
    except BaseException:  # pineappl panics, which is no Exception.
        pass
    raise FormatError(f"{path} {problem}")


def _check_theory(path: Path, metadata: dict[str, str]) -> None:
    stored = tables.load("evolution")
    try:
        card = dict(json.loads(metadata.get("theory_card") or metadata["theory"]))
    except KeyError, TypeError, ValueError:
        return
    ours = {"PTO": int(stored["order"]), "alphas": round(float(stored["alphas_MZ"]), 9)}
    if other := [f"{k} = {card[k]}" for k, value in ours.items() if card.get(k, value) != value]:
        warnings.warn(
            f"{path} was made with {' and '.join(other)}, but fitted partons are evolved at NNLO "
            f"with alpha_s(MZ) = {ours['alphas']}. Only their values at Q0 suit this table.",
            ReplicafitWarning,
            stacklevel=4,
        )


def find(folder: Path, name: str) -> Path | None:
    return next((path for end in SUFFIXES if (path := folder / (name + end)).is_file()), None)


def read(path: Path) -> FkTable:
    table = _open(path)
    hadrons, metadata = table.convolutions, dict(table.metadata)
    plain = (not (h.convolution_types.polarized or h.convolution_types.time_like) for h in hadrons)
    if len(hadrons) > 2 or not all(plain) or any(abs(h.pid) != PROTON for h in hadrons):
        raise FormatError(f"{path} is not for one or two unpolarised protons or antiprotons")
    if table.fac0() is None:
        raise FormatError(f"{path} is empty")
    _check_theory(path, metadata)
    # Tables on one grid then have exactly the same nodes. At x = 1 all partons vanish.
    x, weights = np.array([float(f"{node:.12g}") for node in table.x_grid()]), table.table()
    evolution_basis, shares = "Evol" in str(table.pid_basis), []
    for side, hadron in enumerate(hadrons):
        sums = (_partons(channel[side], evolution_basis) for channel in table.channels())
        sign = np.sign(hadron.pid)
        conjugated = ({n if n > 6 else sign * n: w for n, w in own.items()} for own in sums)
        shares.append(np.array([*map(flavours.at_q0, conjugated)]))
        # PineAPPL's weights multiply f.
        weights = np.moveaxis(
            np.moveaxis(weights, 2 + side, -1)[..., x < 1] / x[x < 1], -1, 2 + side
        )
    rule = "bcx,cf->bfx" if len(hadrons) == 1 else "bcxy,cf,cg->bfxgy"
    weights = (np.einsum(rule, weights, *shares, optimize=True).T / table.bin_normalizations()).T
    centres = np.mean(table.bin_limits(), axis=-1).reshape(len(weights), -1).T
    places = {metadata.get(f"x{k}_label", ""): column for k, column in enumerate(centres, 1)}
    return FkTable(path, table.fac0() ** 0.5, x[x < 1], weights, places)


def kernel(parts: Sequence[FkTable]) -> Kernel | QuadraticKernel:
    """The tables' bins one after the other, on the nodes that have any weight."""
    if len({part.weights.ndim for part in parts}) > 1:
        names = ", ".join(part.path.name for part in parts)
        raise FormatError(f"{names} are not for the same number of hadrons")
    x, axes = np.unique(np.concatenate([p.x for p in parts])), range(2, parts[0].weights.ndim, 2)
    blocks = []
    for part in parts:
        block, spread = part.weights, 1.0 * (part.x[:, None] == x)
        for axis in axes:
            block = np.moveaxis(np.tensordot(block, spread, (axis, 0)), -1, axis)
        blocks.append(block)
    weights = np.concatenate(blocks)
    used = np.any([np.moveaxis(weights, a, 0).reshape(len(x), -1).any(1) for a in axes], axis=0)
    if not used.any():
        raise FormatError(f"{parts[0].path} has no weight on the fitted partons")
    for axis in axes:
        weights = weights.compress(used, axis)
    if len(axes) == 1:
        return flavours.kernel(x[used], weights)
    pairs = product(enumerate(FLAVOURS), repeat=2)
    return QuadraticKernel(
        flavours.nodes(x[used]), {(f, g): weights[:, j, :, k] for (j, f), (k, g) in pairs}
    )
