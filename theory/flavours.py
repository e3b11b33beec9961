"""The eight flavours at Q0, the eleven partons, and the ten operators that join them."""

import numpy as np

from theory.settings import Floats

BASIS = ("Sigma", "g", "V", "V3", "V8", "T3", "T8", "T15")
PIDS = (-5, -4, -3, -2, -1, 21, 1, 2, 3, 4, 5)


def _combination(antiquark_sign: int, d: int = 0, u: int = 0, s: int = 0, c: int = 0) -> Floats:
    quarks = np.array([d, u, s, c, 0.0])
    return np.r_[antiquark_sign * quarks[::-1], 0, quarks]


# Weights on the partons. Sigma and V count four flavours at every scale.
COMBINATIONS = {
    "g": np.eye(11)[5],
    "Sigma": _combination(+1, 1, 1, 1, 1),
    "T3": _combination(+1, -1, 1),
    "T8": _combination(+1, 1, 1, -2),
    "T15": _combination(+1, 1, 1, 1, -3),
    "V": _combination(-1, 1, 1, 1, 1),
    "V3": _combination(-1, -1, 1),
    "V8": _combination(-1, 1, 1, -2),
    "V15": _combination(-1, 1, 1, 1, -3),
    "b+": np.eye(11)[10] + np.eye(11)[0],
    "b-": np.eye(11)[10] - np.eye(11)[0],
}
_INVERSE = np.linalg.inv(np.array(list(COMBINATIONS.values())))
PARTONS_OF = dict(zip(COMBINATIONS, _INVERSE.T.round(15), strict=True))

# For each operator, the pairs (combination at Q, flavour at Q0) that it joins.
# Charm equals anticharm at Q0, so V15 starts as V.
OPERATORS = {
    "plus": [("T3", "T3"), ("T8", "T8"), ("T15", "T15")],
    "minus": [("V3", "V3"), ("V8", "V8"), ("V15", "V")],
    **{
        f"{result} from {source}": [(result, source)]
        for source, results in (
            ("V", ("V", "b-")),
            ("Sigma", ("Sigma", "g", "b+")),
            ("g", ("Sigma", "g", "b+")),
        )
        for result in results
    },
}


def _mixing(pairs: list[tuple[str, str]]) -> Floats:
    unit = dict(zip(BASIS, np.eye(8), strict=True))
    return np.sum([np.outer(PARTONS_OF[result], unit[source]) for result, source in pairs], axis=0)


MIXING = np.array([_mixing(pairs) for pairs in OPERATORS.values()])  # [operator, parton, flavour]
PARTONS_AT_Q0 = _mixing([(name, name) for name in BASIS] + [("V15", "V")]).round(14)


def expand(operators: Floats) -> Floats:
    """From [operator, x, node] to [parton, x, flavour, node]."""
    return np.einsum("opf,oxn->pxfn", MIXING, operators, optimize=True)


def from_partons(partons: Floats) -> Floats:
    """From [parton, x] to [flavour, x]. Any difference of charm and anticharm is dropped."""
    rows = np.array([COMBINATIONS[name] for name in BASIS])
    rows[BASIS.index("V")] = _combination(-1, 1, 1, 1)
    return rows @ partons
