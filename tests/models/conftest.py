import os

import pytest

from tests.support.anthropic_server import AnthropicServer
from tests.support.gemini_server import GeminiServer


@pytest.fixture
def claude(workspace):
    """A strict Messages API, where Claude's names lead in this process and its children."""
    with AnthropicServer() as server:
        os.environ["ANTHROPIC_BASE_URL"] = server.origin
        os.environ["ANTHROPIC_API_KEY"] = "sk-ant-0123456789"
        yield server


@pytest.fixture
def gemini(workspace):
    """A strict Gemini API, where Gemini's names lead in this process and its children."""
    os.environ.pop("GEMINI_API_BASE", None)
    with GeminiServer() as server:
        os.environ["GOOGLE_GEMINI_BASE_URL"] = server.origin
        os.environ["GEMINI_API_KEY"] = "AIza-0123456789"
        yield server
