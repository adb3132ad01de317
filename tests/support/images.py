"""The smallest files that count as an image and as a PDF."""

from base64 import b64decode

PNG = b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGP4z8AAAAMBAQDJ/pLvAAAAAElFTkSuQmCC"
)
PDF = b"%PDF-1.4\n%%EOF\n"


def parts_sent(request):
    """The type of every part of content in a chat-completions request, in order."""
    lists = [m["content"] for m in request["messages"] if isinstance(m["content"], list)]
    return [part["type"] for parts in lists for part in parts]
