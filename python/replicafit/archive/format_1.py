"""The manifest and the arrays of format 1, as those of format 2."""

from typing import Any

import numpy as np

from replicafit.support.typing import Array

# A point beyond a plane by more than rounding is outside.
OUTSIDE_WEIGHT = 1e20


def _prefactor(factors: list[dict[str, Any]]) -> str:
    def term(f: dict[str, Any]) -> str:
        if not f["slope"]:
            return f"({f['offset']!r})"
        product = f["input"] if abs(f["slope"]) == 1 else f"{abs(f['slope'])!r} * {f['input']}"
        return f"({f['offset']!r} {'-' if f['slope'] < 0 else '+'} {product})"

    return " * ".join(term(f) + f"^({f['power']!r})" * (f["power"] != 1) for f in factors) or "1"


def _networks(basis: dict[str, Any], arrays: dict[str, Array]) -> dict[str, Any]:
    functions, forms = [], []
    for index, old in enumerate(basis["functions"]):
        bends = old.get("bends") or [0.0] * len(old["planes"])
        rows = [[*plane, bend] for plane, bend in zip(old["planes"], bends, strict=True)]
        units = [{"part": "unseen", "kind": "plane", "rows": rows}] if rows else []
        forms.append(
            {key: old[key] for key in ("features", "layers", "activation", "link", "scale")}
            | {"units": units}
        )
        domain = [
            {"input": r["input"], "low": r["above"], "high": r["up_to"]} for r in old["domain"]
        ]
        marker = {"features": old["features"], "units": units}
        functions.append(
            {
                "name": old["name"],
                "prefactor": _prefactor(old["prefactor"]),
                "domain": domain,
                "marker": marker,
            }
        )
        weights = arrays[f"weights_0_{index}"] = arrays.pop(f"parameters_{index}")
        arrays[f"markers_{index}"] = np.append(
            np.zeros(len(old["features"]) + 1), np.full(len(rows), OUTSIDE_WEIGHT)
        )[None]
        arrays |= {
            "models": np.zeros(len(weights), np.int64),
            "parameters": np.empty((len(weights), 0)),
        }
    return {
        "type": "networks",
        "inputs": basis["inputs"],
        "functions": functions,
        "models": [forms],
    }


def _plan(old: dict[str, Any]) -> dict[str, Any]:
    return {"data": old["data"], "settings": old["settings"], "posterior": None, "frozen": True}


def migrate(manifest: dict[str, Any], arrays: dict[str, Array]) -> None:
    """In place. A plan keeps its data, its settings and t0, but can train no more replicas."""
    try:
        if "plan" in manifest:
            raise ValueError(
                "it is a checkpoint of release 0.1, whose training has been replaced. Delete it"
            )
        if manifest["basis"]["type"] == "networks":
            manifest["basis"] = _networks(manifest["basis"], arrays)
        if training := manifest["training"]:
            prior = training["plan"]["prior"]
            if prior and "record_central_chi2" in arrays:
                arrays["record_miss"] = np.zeros(len(arrays["record_central_chi2"]))
                arrays["plan_limit"] = np.array([prior["limit"]], float)
            training["plan"] = _plan(training["plan"])
    except (TypeError, AttributeError, IndexError, OverflowError) as error:
        raise ValueError(f"its manifest is not one of format 1 ({error})") from None
