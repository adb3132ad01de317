"""HTML as Markdown, by markdownify."""

import threading
from typing import Any
from urllib.parse import urljoin

from bs4 import BeautifulSoup
from markdownify import ATX, MarkdownConverter

from arcli.core.errors import Cancelled

_NOT_TEXT = ["script", "style", "template", "svg", "title"]


class _StoppableConverter(MarkdownConverter):
    """A huge page takes minutes, and its thread must not go on after nobody waits for it."""

    def __init__(self, stop: threading.Event) -> None:
        super().__init__(
            heading_style=ATX, bullets="-", escape_asterisks=False, escape_underscores=False
        )
        self._stop = stop

    def process_tag(self, *arguments: Any, **options: Any) -> Any:
        if self._stop.is_set():
            raise Cancelled
        # markdownify's type stubs leave this method out.
        return super().process_tag(*arguments, **options)  # type: ignore[misc]


def html_to_markdown(html: bytes, url: str, charset: str | None, stop: threading.Event) -> str:
    """The page's text under its title, with links that work from anywhere."""
    page = BeautifulSoup(html, "html.parser", from_encoding=charset)
    title = ""
    if page.title:
        title = " ".join(page.title.get_text().split())
    for element in page.find_all(_NOT_TEXT):
        element.extract()
    _make_links_absolute(page, url)
    try:
        text = _StoppableConverter(stop).convert_soup(page).strip()
    except RecursionError:
        # Old pages that never close their tags nest deeper than the converter can follow.
        text = page.get_text("\n", strip=True)
    if title and text:
        return f"Title: {title}\n\n{text}"
    return text


def _make_links_absolute(page: BeautifulSoup, url: str) -> None:
    base = page.find("base", href=True)
    if base:
        url = _joined(url, str(base["href"])) or url
    for name, attribute in (("a", "href"), ("img", "src")):
        for element in page.find_all(name):
            if element.has_attr(attribute):
                element[attribute] = _joined(url, str(element[attribute]))


def _joined(url: str, link: str) -> str:
    """Nothing for a link that is malformed, or is itself the data or a script."""
    link = link.strip()
    if link.lower().startswith(("data:", "javascript:")):
        return ""
    try:
        return urljoin(url, link)
    except ValueError:
        return ""
