"""A chapter's cells as its page shows them: what is folded, and what the visible code needs from it."""

import ast
import itertools
from contextlib import suppress

from nbformat import NotebookNode
from nbformat.v4 import new_markdown_cell, new_output

from gradbook.batch.parameters import tags
from gradbook.notebook.names import Names

_PROMPTS = {"parameters": "parameters", "injected-parameters": "the quick build's parameters"}


def arranged(cells: list[NotebookNode]) -> list[NotebookNode]:
    """The executed ``cells``, changed for the page."""
    for cell in cells:
        if "solution" in tags(cell):
            cell.metadata.tags = [tag for tag in tags(cell) if tag != "hide-cell"]
        if "injected-parameters" in tags(cell):
            cell.metadata.tags.append("hide-cell")
        for tag in _PROMPTS.keys() & tags(cell):
            cell.metadata.mystnb = {
                f"code_prompt_{v}": f"{v.title()} {_PROMPTS[tag]}" for v in ("show", "hide")
            }
    _say_needs([cell for cell in cells if cell.cell_type == "code"])
    page = []
    for solution, group in itertools.groupby(cells, lambda cell: "solution" in tags(cell)):
        runs = [(plain, list(run)) for plain, run in itertools.groupby(group, _is_plain_fold)]
        shown = [cell for plain, run in runs for cell in ([_joined(run)] if plain else run)]
        if solution:  # one fold around its prose and code; MyST-NB's own folds take one code cell each
            opening = '<details class="solution"><summary>Show solution</summary>'
            shown = [new_markdown_cell(opening), *shown, new_markdown_cell("</details>")]
        page += shown
    return page


def _is_plain_fold(cell: NotebookNode) -> bool:
    """Whether the page shows "Show code" for it, and then all its outputs."""
    special = _PROMPTS.keys() & tags(cell) or any(tag.startswith("remove-") for tag in tags(cell))
    hidden = {tag for tag in tags(cell) if tag.startswith("hide-")}
    if cell.cell_type != "code" or special:
        return False
    return hidden == {"hide-input"} or (hidden == {"hide-cell"} and not cell.outputs)


def _joined(run: list[NotebookNode]) -> NotebookNode:
    first = run[0]
    first.source = "\n\n\n".join(cell.source.strip("\n") for cell in run)
    first.outputs = [output for cell in run for output in cell.outputs]
    first.metadata.tags = ["hide-input"]
    return first


def _say_needs(cells: list[NotebookNode]) -> None:
    """Under each visible cell, list the names that it is the first to take from folded ones."""
    folded: set[str] = set()
    for cell in cells:
        names = Names.of(cell.source)
        given = names.bound | _imported(cell.source)
        if "injected-parameters" in tags(cell):
            continue
        if {"hide-input", "hide-cell"} & set(tags(cell)):
            folded |= given
            continue
        if (needed := names.taken & folded) and not {"remove-input", "remove-cell"} & set(tags(cell)):
            listed = ", ".join(f"`{name}`" for name in sorted(needed, key=str.casefold))
            note = f"````{{container}} needs\nFrom the folded code above: {listed}\n````"
            cell.outputs.insert(0, new_output("display_data", {"text/markdown": note}))
            folded -= needed
        folded -= given


def _imported(source: str) -> set[str]:
    with suppress(SyntaxError):  # a cell with IPython's magics
        lines = [line for line in ast.parse(source).body if isinstance(line, ast.Import | ast.ImportFrom)]
        return {alias.asname or alias.name.partition(".")[0] for line in lines for alias in line.names}
    return set()
