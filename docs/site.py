"""Adds to the site what lives outside this folder: the README, the changelog and the notebooks."""

import re
from pathlib import Path

import nbformat
from latex2mathml.converter import convert
from mkdocs.structure.files import File
from nbconvert import MarkdownExporter

ROOT = Path(__file__).parents[1]
NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))
PAGES = {"index.md": "README.md", "changelog.md": "CHANGELOG.md", "LICENSE": "LICENSE"}


def mathml(match):
    return convert(match[2], display="block" if match[1] == "$$" else "inline")


def tutorial(path):
    notebook = nbformat.read(path, 4)
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            cell.source = re.sub(r"(\$\$?)(.+?)\1", mathml, cell.source, flags=re.DOTALL)
    return MarkdownExporter().from_notebook_node(notebook, {"unique_key": path.stem})


def on_config(config):
    config.nav.insert(2, {"Tutorials": [f"{path.stem}.md" for path in NOTEBOOKS]})


def on_files(files, config):
    for name, source in PAGES.items():
        text = re.sub(r"\]\(docs/", "](", (ROOT / source).read_text(encoding="utf-8"))
        files.append(File.generated(config, name, content=text.replace("(CHANGELOG", "(changelog")))
    for path in NOTEBOOKS:
        text, parts = tutorial(path)
        # The theme styles only the tables that have no class.
        text = re.sub(r"<table [^>]*>", "<table>", text)
        files.append(
            File.generated(config, f"{path.stem}.md", content=text.replace("../docs/", ""))
        )
        for name, picture in parts["outputs"].items():
            files.append(File.generated(config, name, content=picture))


def on_page_markdown(markdown, **_):
    return re.sub(r"\]\(\.\./notebooks/([\w-]+)\.ipynb", r"](\1.md", markdown)
