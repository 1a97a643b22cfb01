"""How a result declares its own files, and how each is written."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import polars as pl

from epiarbor.io.bed import write_bed
from epiarbor.io.folder import Folder
from epiarbor.io.tables.parquet import write_parquet
from epiarbor.phylo.tree import Tree

Content = Tree | pl.DataFrame | str | Iterable[str] | Callable[[Path], None]
"""A tree; a frame for a `.parquet` or `.bed` file; text, whole or in pieces; or a writer."""
Files = Iterator[tuple[str, Content]]
"""Each file's path within the folder, and its content."""


def write_file(path: Path, content: Content) -> None:
    """Writes one declared file, and makes its folder."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, Tree):
        _write_text(path, [content.to_newick(), "\n"])
    elif isinstance(content, pl.DataFrame):
        {".parquet": write_parquet, ".bed": write_bed}[path.suffix](content, path)
    elif isinstance(content, str):
        _write_text(path, [content])
    elif callable(content):
        content(path)
    else:
        _write_text(path, content)


def read_file(folder: Folder, name: str) -> Tree | pl.DataFrame | None:
    """A tree or a Parquet file, if the folder has it."""
    if name not in folder:
        return None
    return read_tree(folder, name) if name.endswith(".nwk") else folder.parquet(name)


def read_tree(folder: Folder, name: str = "tree.nwk") -> Tree:
    """A tree that a result declared."""
    return Tree.from_newick(folder.text(name), str(folder.path / name))


def _write_text(path: Path, pieces: Iterable[str]) -> None:
    with path.open("xb") as file:
        file.writelines(map(str.encode, pieces))
