"""Run after `make book`: the README's headline numbers are those of the book's first page."""

import json
import re
from collections import Counter
from pathlib import Path

from bs4 import BeautifulSoup

from gradbook.sources import BOOK

README = " ".join((BOOK / "README.md").read_text(encoding="utf-8").split())


def estimates(text):
    return [[*map(float, found)] for found in re.findall(r"([\d.]+) \(([\d.]+) to ([\d.]+)\)", text)]


def test_each_estimate_lies_in_the_books_interval():
    # Not digit for digit, since another processor rounds differently.
    page = BeautifulSoup((BOOK / "_build/html/book/index.html").read_bytes(), "html.parser")
    built = estimates(re.sub(r"\\[()]|\\text|[{}]", "", page.select_one("#what-is-new").text))
    assert len(built) == 3
    for (quoted, _, _), (_, low, high) in zip(estimates(README), built, strict=True):
        assert low <= quoted <= high


def test_the_tally_is_that_of_the_verdicts():
    count = Counter(json.loads(Path(__file__).with_name("verdicts.json").read_bytes()).values())
    held, partly, failed = count["reproduced"], count["in part"], count["not reproduced"]
    total = held + partly + failed
    assert f"Of {total} empirical claims, {held} reproduce, {partly} do in part and {failed} do not" in README
