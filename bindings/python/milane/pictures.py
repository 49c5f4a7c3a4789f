"""How a graph shows in a notebook."""

import shutil

from milane import _native
from milane._native import Graph, Program
from milane.errors import Error
from milane.sources import load

# Graphviz takes minutes to lay out more, and nobody could read it.
_MOST_OPS = 500


def svg_for_notebook(source: Graph | Program) -> str | None:
    """None leaves the notebook to show text, as for a graph with no output yet."""
    try:
        program = load(source)
        if not shutil.which("dot") or _native.statistics(program, "m1", "", {}).ops > _MOST_OPS:
            return None
        return _native.to_svg(program.to_dot())
    except Error:
        return None
