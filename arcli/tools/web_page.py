"""What a model is shown of a download: text in pages, or an image."""

import threading
from functools import partial

from arcli.core.errors import InvalidArguments, ToolError
from arcli.core.frozen import frozen
from arcli.core.http import shown_url
from arcli.core.images import Image, image_label, media_type_of
from arcli.core.run import WaitTimeout
from arcli.core.text import keep_ends, plural
from arcli.core.tool import ToolContext, ToolResult
from arcli.tools.web_download import FETCH_SECONDS, WebResponse, download

PAGE_CHARACTERS = 20_000

_MOST_KEPT_TEXTS = 8
_ERROR_CHARACTERS = 2_000
_HTML_TYPES = ("text/html", "application/xhtml+xml")


@frozen
class _PagedText:
    pages: list[str]
    # Where redirects led, if there were any.
    moved_to: str


class _LongTexts(dict[str, _PagedText]):
    """A conversation's latest long texts by URL, so that later pages continue the same text."""

    def keep(self, url: str, text: _PagedText) -> None:
        self.pop(url, None)
        if len(text.pages) > 1:
            self[url] = text
        for oldest in list(self)[:-_MOST_KEPT_TEXTS]:
            self.pop(oldest, None)

    def close(self) -> None:
        self.clear()


def read_page(url: str, number: int, context: ToolContext) -> ToolResult:
    """One page of a URL's text, counted from 1. The first page is always downloaded anew."""
    long_texts = context.resources.get(_LongTexts, _LongTexts)
    text = long_texts.get(url)
    if text is None or number == 1:
        response = download(url, context)
        if not response.head.is_success:
            raise _status_error(response, context)
        if media_type_of(response.body):
            image = Image.from_bytes(response.body, response.url.path.rpartition("/")[2])
            return ToolResult(f"[{image_label(image)}]", images=(image,), bare="")
        moved_to = ""
        if response.url != url.strip():
            moved_to = str(response.url)
        text = _PagedText(split_into_pages(_text_of(response, context)), moved_to)
        long_texts.keep(url, text)
    return _page_result(text, number)


def split_into_pages(text: str, size: int = PAGE_CHARACTERS) -> list[str]:
    """Pages of at most `size` characters, which end with a line where one ends near enough."""
    pages = []
    start = 0
    while len(text) - start > size:
        line_end = text.rfind("\n", start + size // 2, start + size)
        end = start + size
        if line_end >= 0:
            end = line_end + 1
        pages.append(text[start:end])
        start = end
    pages.append(text[start:])
    return pages


def _page_result(text: _PagedText, number: int) -> ToolResult:
    count = len(text.pages)
    if number > count:
        raise InvalidArguments(f"the text has only {plural(count, 'page')}.")
    page = text.pages[number - 1].strip("\n")
    lines = [page or "The page has no text. It may need JavaScript, which is not run."]
    if text.moved_to:
        lines.insert(0, f"[Redirected to {text.moved_to}]")
    if number < count:
        lines.append(f"[Page {number} of {count}. For more, use page={number + 1}.]")
    return ToolResult("\n".join(lines), bare=page)


def _status_error(response: WebResponse, context: ToolContext) -> ToolError:
    status = f"{response.head.status_code} {response.head.reason_phrase}".strip()
    try:
        explanation = keep_ends(_text_of(response, context), _ERROR_CHARACTERS)
    except ToolError:
        explanation = ""
    return ToolError(f"{shown_url(str(response.url))} answered {status}.", explanation)


def _text_of(response: WebResponse, context: ToolContext) -> str:
    media_type = response.head.headers.get("content-type", "").partition(";")[0].strip().lower()
    if media_type in _HTML_TYPES:
        return _markdown_of(response, context)
    text = response.body.decode(response.head.encoding or "utf-8", "replace")
    if "\0" in text:
        kind = media_type or "of no stated type"
        raise ToolError(f"The response ({kind}) is not text, an image or a PDF.")
    return text.removeprefix("\ufeff")


def _markdown_of(response: WebResponse, context: ToolContext) -> str:
    from arcli.tools.web_markdown import html_to_markdown

    charset = response.head.charset_encoding
    stop = threading.Event()
    convert = partial(html_to_markdown, response.body, str(response.url), charset, stop)
    seconds = context.timeout or FETCH_SECONDS
    try:
        return context.run.wait_in_thread(convert, seconds)
    except WaitTimeout:
        raise ToolError(f"The page could not be converted within {seconds:g} s.") from None
    finally:
        stop.set()
