"""Each page's download, and the way from the site to the repository when its address is known."""

import json
import os
import re
import shlex
from html import escape
from importlib.metadata import requires
from pathlib import Path
from typing import Any
from urllib.parse import quote

from sphinx.application import Sphinx
from sphinx.config import Config
from sphinx.errors import ConfigError

from gradbook.display.copies import copy_of
from gradbook.display.copies.book import Book
from gradbook.display.files import as_script


def _check_address(app: Sphinx, config: Config) -> None:
    address = config.gradbook_repository = config.gradbook_repository.strip().rstrip("/").removesuffix(".git")
    if address and not re.fullmatch(r"https://[\w.-]+(:\d+)?(/[\w.~-]+)+", address):
        raise ConfigError(
            "GRADBOOK_REPOSITORY: should be like https://github.com/OWNER/NAME, with no password"
        )


def _install_line(repository: str) -> str:
    return f"pip install git+{repository}"


def _colab_line(repository: str) -> str:
    """Only what Colab lacks: the whole install would replace the IPython and the kernel that it runs on."""
    lacking = [need for need in requires("gradbook") or [] if re.match(r"(numba|pydantic|xarray)\b", need)]
    return f"!pip install --no-deps git+{repository} && pip install {shlex.join(lacking)}"


def _point_to_source(app: Sphinx, page: str, template: str, context: dict[str, Any], tree: Any) -> None:
    if not (tree and (repository := app.config.gradbook_repository)):
        return
    words = f'The book\'s source is at <a href="{repository}">{repository.removeprefix("https://")}</a>. '
    words += f"To run it: <code>{_install_line(repository)}</code>, then <code>gradbook lab</code>."
    if context["page_source_suffix"] == ".ipynb":
        file = quote(f"{page}.ipynb")
        binder = f"https://mybinder.org/v2/git/{quote(repository, safe='')}/HEAD?labpath={file}"
        words += f' Or open this chapter on <a href="{escape(binder)}">Binder</a>'
        if (name := repository.removeprefix("https://github.com/")) != repository:
            colab = f"https://colab.research.google.com/github/{name}/blob/main/{file}"
            words += f', or in <a href="{escape(colab)}">Colab</a>, with still figures for the sliders. '
            words += f"There, first run <code>{escape(_colab_line(repository))}</code>"
        words += "."
    context["body"] += f'<p class="repository">{words}</p>'


def _offer_copies(app: Sphinx, error: Exception | None) -> None:
    """Make each page's download the reader's copy, in place of a source that only Sphinx can read."""
    book = Book(Path(app.srcdir))
    for page in book.pages:
        download = Path(app.outdir, "_sources/book", page.path.name)
        if download.exists() and not error:
            text = copy_of(page.path, book).decode()
            if app.config.gradbook_repository and download.suffix == ".ipynb":
                text = _with_install_line(text, app.config.gradbook_repository)
            download.write_text(text, encoding="utf-8")
            Path(f"{download}.js").write_text(as_script(text), encoding="utf-8")


def _with_install_line(text: str, repository: str) -> str:
    # Not a code cell, which would install again at every run.
    source = f"This notebook needs [its library]({repository}). Run once:\n\n    %{_install_line(repository)}"
    source += f"\n\nIn Colab, run this instead:\n\n    {_colab_line(repository)}"
    notebook = json.loads(text)
    notebook["cells"].insert(
        0, {"cell_type": "markdown", "id": "to-install", "metadata": {}, "source": source}
    )
    return json.dumps(notebook, indent=1, ensure_ascii=False) + "\n"


def setup(app: Sphinx) -> None:
    app.add_config_value("gradbook_repository", os.environ.get("GRADBOOK_REPOSITORY", ""), "html")
    app.connect("config-inited", _check_address)
    app.connect("html-page-context", _point_to_source)
    app.connect("build-finished", _offer_copies, priority=100)
