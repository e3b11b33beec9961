"""Runs notebooks. As a script, it stores their fresh output in them."""

import sys
import tempfile
from pathlib import Path

import nbformat
from nbclient import NotebookClient


def execute(path):
    notebook = nbformat.read(path, 4)
    with tempfile.TemporaryDirectory() as folder:
        resources = {"metadata": {"path": folder}}
        NotebookClient(
            notebook,
            timeout=900,
            resources=resources,
            record_timing=False,
            store_widget_state=False,
        ).execute()
    return notebook


def outputs(notebook):
    return [output for cell in notebook.cells for output in cell.get("outputs", ())]


if __name__ == "__main__":
    for path in map(Path, sys.argv[1:]):
        notebook = execute(path)
        for cell in notebook.cells:
            if cell.cell_type == "code":
                # A progress bar is gone by the time that anyone reads the notebook.
                widget = "application/vnd.jupyter.widget-view+json"
                cell.outputs = [o for o in cell.outputs if widget not in o.get("data", ())]
        nbformat.write(notebook, path)
        print(path)
