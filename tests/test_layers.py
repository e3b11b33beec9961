"""Imports at import time run one way, as docs/contributing.md says."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import replicafit

ROOT = Path(replicafit.__file__).parent
LAYERS = [
    {"_core", "_typing", "errors", "settings", "arguments", "display", "files", "progress"},
    {"data", "readers", "datasets"},
    None,  # Everything else: ensembles, and what makes, stores and reduces them.
    {"validation", "paper", "runcard"},
    {"plots", "report"},
    {"cli", "__main__"},
]
MODULES = {
    ".".join(p.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): p
    for p in ROOT.rglob("*.py")
}


def layer(module):
    top = module.split(".")[0]
    return next((index for index, names in enumerate(LAYERS) if names and top in names), 2)


def imports(path):
    for node in ast.parse(path.read_text()).body:
        if isinstance(node, ast.ImportFrom) and node.module.startswith("replicafit"):
            base = node.module.removeprefix("replicafit").lstrip(".")
            for alias in node.names:
                inner = f"{base}.{alias.name}".lstrip(".")
                yield inner if inner in MODULES or inner == "_core" else base or "__init__"


def test_no_module_imports_a_later_layer_and_there_is_no_cycle():
    graph = {module: set(imports(path)) for module, path in MODULES.items()}
    assert [(m, i) for m, imported in graph.items() for i in imported if layer(i) > layer(m)] == []
    assert set(TopologicalSorter(graph).static_order()) >= set(MODULES)
