"""OAuth sign-in. The SDK does the protocol; this decides when a browser may open."""

import threading
from collections.abc import Sequence
from typing import Any

from mcp.client import oauth

from arcli.core.background import start_async
from arcli.core.errors import NotApproved, SetupError
from arcli.core.events import Notice, Progress
from arcli.core.http import shown_url
from arcli.core.questions import ApprovalRequest
from arcli.tools.mcp.browser import open_in_browser
from arcli.tools.mcp.exchange import Exchange
from arcli.tools.mcp.network import ClientFactory
from arcli.tools.mcp.settings import HttpTransport
from arcli.tools.mcp.token_store import TokenStore

SIGN_IN_SECONDS = 300

# Calls that run side by side are all refused at once, and one sign-in serves them all.
_signing_in = threading.Lock()
_DISCOVERY_SECONDS = 60


def stored_auth(transport: HttpTransport, new_client: ClientFactory) -> oauth.UserAuth | None:
    """It sends and refreshes stored tokens, and raises where a person has to sign in."""
    has_header = any(name.lower() == "authorization" for name in transport.headers)
    has_login = "@" in transport.url.partition("://")[2].partition("/")[0]
    if has_header or has_login:
        return None
    chosen = transport.oauth
    redirect = None
    if chosen.callback_port:
        # The address that Claude Code uses, so that one registered client serves both.
        redirect = f"http://localhost:{chosen.callback_port}/callback"
    settings = oauth.ServerSettings(
        scopes=chosen.scopes, redirect_uri=redirect, allow_fixed_redirect_uri=bool(redirect)
    )
    app = oauth.OAuthApp(
        "arcli",
        store=TokenStore(),
        server_settings={transport.url: settings},
        steps=_Steps(chosen.client_id),
        http_client_factory=new_client,
    )
    return app.auth(transport.url, user_id="local", account=chosen.client_id or None)


class _Steps(oauth.OAuthSteps):
    """The SDK wants a client's issuer in advance, and `.mcp.json` gives only its id."""

    def __init__(self, client_id: str) -> None:
        self._client_id = client_id

    async def get_client(
        self, ctx: oauth.StepContext, discovery: oauth.Discovery, scopes: Sequence[str], /
    ) -> oauth.RegisteredClient:
        if not self._client_id:
            return await super().get_client(ctx, discovery, scopes)
        issuer = discovery.authorization_server.issuer
        return oauth.RegisteredClient(issuer=issuer, client_id=self._client_id)


def offers_sign_in(refusal: oauth.AuthorizationRequiredError, exchange: Exchange) -> bool:
    """False for a server that answers 401 because it wants a key."""
    if refusal.auth is None:
        return False
    if not refusal.challenge or refusal.challenge.resource_metadata_url:
        return True
    try:
        _wait_for(refusal.auth.discover(), exchange, _DISCOVERY_SECONDS)
    except (oauth.OAuthError, TimeoutError):
        return False
    return True


def sign_in(refusal: oauth.AuthorizationRequiredError, exchange: Exchange) -> None:
    """Return once there are new tokens. Raises `SetupError`."""
    had_to_wait = False
    while not _signing_in.acquire(blocking=False):
        had_to_wait = True
        exchange.context.run.sleep(0.05)
    auth = refusal.auth
    assert auth is not None
    try:
        if had_to_wait and _wait_for(auth.status(), exchange).state == "authorized":
            return
        _ask_to_open(auth.server_url, exchange)
        _authorize(auth, refusal.challenge, exchange)
    except oauth.PreRegistrationRequiredError as error:
        raise SetupError(
            f"{exchange.label} accepts only clients that are registered with {error.issuer}.",
            "Register one for http://localhost:PORT/callback, and give the server "
            "`oauth: {clientId: ID, callbackPort: PORT}`. Or send a token in `headers`.",
        ) from error
    except oauth.OAuthError as error:
        message = f"{exchange.label} did not sign you in: {str(error).rstrip('.')}."
        raise SetupError(message, "Try again, or send a token in `headers`.") from error
    finally:
        _signing_in.release()


def _ask_to_open(url: str, exchange: Exchange) -> None:
    title = f"{exchange.label} needs you to sign in. Open the browser?"
    address = shown_url(url)
    request = ApprovalRequest("sign_in", title, address, "arguments", address, in_person=True)
    try:
        exchange.context.approve(request)
    except NotApproved:
        raise SetupError(
            f"{exchange.label} needs you to sign in.",
            "Run the agent once in a terminal, which opens a browser. "
            "Or send a token in `headers`.",
        ) from None


def _authorize(auth: oauth.UserAuth, challenge: oauth.Challenge | None, exchange: Exchange) -> None:
    context = exchange.context

    def show(url: str) -> None:
        open_in_browser(url, context)
        context.run.emit(Notice(f"If no browser opens, go to {url}", "note"))
        context.run.emit(Progress("Waiting for you to sign in"))

    async def open_url(url: str) -> None:
        await exchange.in_caller(lambda: show(url))

    flow = oauth.authorize_in_browser(auth, challenge, open_url=open_url, timeout=SIGN_IN_SECONDS)
    _wait_for(flow, exchange)


def _wait_for(work: Any, exchange: Exchange, seconds: float = 2 * SIGN_IN_SECONDS) -> Any:
    future = start_async(work)
    try:
        return exchange.wait(future, seconds)
    finally:
        future.cancel()
