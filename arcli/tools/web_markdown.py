"""HTML as Markdown, by markdownify."""

from urllib.parse import urljoin

from bs4 import BeautifulSoup
from markdownify import ATX, MarkdownConverter

_NOT_TEXT = ["script", "style", "template", "svg", "title"]


def html_to_markdown(html: bytes, url: str, charset: str | None = None) -> str:
    """The page's text under its title, with links that work from anywhere."""
    page = BeautifulSoup(html, "html.parser", from_encoding=charset)
    title = ""
    if page.title:
        title = " ".join(page.title.get_text().split())
    for element in page.find_all(_NOT_TEXT):
        element.extract()
    _make_links_absolute(page, url)
    converter = MarkdownConverter(
        heading_style=ATX, bullets="-", escape_asterisks=False, escape_underscores=False
    )
    try:
        text = converter.convert_soup(page).strip()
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
