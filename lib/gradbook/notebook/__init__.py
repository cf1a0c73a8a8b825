"""What the library does inside a notebook's kernel. Importing it loads nothing of Jupyter's."""

import sys
from typing import Any


def shell() -> Any:
    """The IPython shell that runs this code, or None."""
    return sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None


def request() -> dict[str, Any]:
    """The message in which Jupyter asked for the present cell; empty outside Jupyter."""
    kernel = getattr(shell(), "kernel", None)
    return kernel.get_parent() if kernel else {}


def has_reader() -> bool:
    """Whether someone is at this kernel: JupyterLab offers to answer ``input()``, and papermill does not.

    Colab counts as a batch run, since its ipywidgets 7 cannot show the sliders.
    """
    return "google.colab" not in sys.modules and request().get("content", {}).get("allow_stdin", False)


def cell_tags() -> list[str]:
    """The present cell's tags, which JupyterLab sends with its code."""
    return request().get("metadata", {}).get("tags", [])
