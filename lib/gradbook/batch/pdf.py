"""The built pages as one PDF, printed by Chromium."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from html import escape
from itertools import accumulate
from pathlib import Path

import pypdfium2
import yaml
from bs4 import BeautifulSoup, Tag

from gradbook import __version__
from gradbook.batch import Refusal
from gradbook.display.copies.book import Book, Page

_PATIENCE = 1800  # seconds


def find_chromium() -> str:
    """Raises ``Refusal`` if there is none."""
    if found := shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome"):
        return found
    raise Refusal("--pdf needs Chromium, and there is no `chromium` on PATH")


def print_book(root: Path, html: Path, label: str = "") -> bytes:
    """The pages of the book at ``root`` that are built in ``html``, with ``label`` on the cover."""
    pages = [page for page in Book(root).pages if (html / f"book/{page.path.stem}.html").exists()]
    soups = [
        BeautifulSoup((html / f"book/{page.path.stem}.html").read_bytes(), "html.parser") for page in pages
    ]
    names = {page.path.stem for page in pages}
    articles = [_article(soup, page.path.stem, names) for soup, page in zip(soups, pages, strict=True)]
    styles = soups[0].select("link[rel=stylesheet]")
    maths = [script for script in soups[0].select("head script") if "mathjax" in str(script).lower()]
    config = yaml.safe_load((root / "_config.yml").read_bytes())
    title = escape(config["title"])
    cover = f"<h1>{title}</h1><p>{escape(config['author'])}</p><p>Release {__version__}</p><p>{label}</p>"
    file = html / "book/.whole.html"  # beside the others, whose relative links it shares

    def printed(starts: Sequence[int]) -> bytes:
        opening = (
            f'<!DOCTYPE html><html lang="en" data-theme="light"><meta charset="utf-8"><title>{title}</title>'
            f'{"".join(map(str, [*styles, *maths]))}<body class="whole-book">'
            f'<article class="bd-article cover">{cover}{_contents(pages, starts)}</article>'
        )
        file.write_text(opening + "".join(articles), encoding="utf-8")
        try:
            return _printed(file)
        finally:
            file.unlink()

    # Chromium cannot refer to a page by its number, so a first printing finds them.
    return printed(_starts(printed([0] * len(pages)), soups))


def _starts(pdf: bytes, soups: Sequence[BeautifulSoup]) -> list[int]:
    """The sheet on which each page begins. There is a bookmark for the cover, and for each top heading."""
    with pypdfium2.PdfDocument(pdf) as document:
        sheets = [mark.get_dest().get_index() + 1 for mark in document.get_toc() if mark.level == 0]
    firsts = accumulate((len(soup.select("article h1")) for soup in soups[:-1]), initial=1)
    return [sheets[first] for first in firsts]


def _contents(pages: Sequence[Page], starts: Sequence[int]) -> str:
    lines, part = [], ""
    for page, start in zip(pages, starts, strict=True):
        if page.part != part:
            lines.append(f"<dt>{escape(part := page.part)}</dt>")
        number = f"{page.number}. " if page.number else ""
        lines.append(f'<dd><a href="#{page.path.stem}">{number}{escape(page.title)}</a> {start}</dd>')
    return f"<dl>{''.join(lines)}</dl>"


def _article(soup: BeautifulSoup, name: str, names: set[str]) -> str:
    """A page's text, with ids that no other page has, and links that stay within the one file."""
    article: Tag = soup.select("article")[0]
    for unprinted in article.select("script, .headerlink, .viewcode-link, .files, .repository"):
        unprinted.decompose()
    for fold in article.select("details.solution, .tag_parameters details"):
        fold["open"] = ""
    for element in article.find_all(True):
        for key, value in list(element.attrs.items()):
            if key == "id":
                element[key] = f"{name}--{value}"
            elif key == "href" and not re.match(r"[a-z]+:", str(value)):
                file, _, anchor = str(value).partition("#")
                target = file.removesuffix(".html") or name
                element[key] = f"#{target}--{anchor}" if anchor else f"#{target}"
                if target not in names:
                    del element[key]
            elif isinstance(value, str):
                element[key] = value.replace("url(#", f"url(#{name}--")
    article["id"] = name
    return str(article)


def _printed(page: Path) -> bytes:
    with tempfile.TemporaryDirectory(prefix="gradbook-") as scratch:
        pdf = Path(scratch, "book.pdf")
        command = [
            find_chromium(),
            "--headless",
            *(["--no-sandbox"] if os.geteuid() == 0 else []),  # it will not start as root otherwise
            f"--user-data-dir={scratch}",
            "--disable-background-networking",
            "--virtual-time-budget=60000",  # until the formulas are set and their fonts loaded
            "--no-pdf-header-footer",
            "--generate-pdf-document-outline",
            f"--print-to-pdf={pdf}",
            page.as_uri(),
        ]
        try:
            done = subprocess.run(command, capture_output=True, text=True, timeout=_PATIENCE)
        except subprocess.TimeoutExpired:
            raise Refusal(f"Chromium had not printed the book after {_PATIENCE} s") from None
        if done.returncode or not pdf.exists():
            raise Refusal(f"Chromium printed no PDF: {done.stderr[-300:]}")
        return pdf.read_bytes()
