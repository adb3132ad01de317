"""An MCP server behind the SDK's own authorization server, whose user always agrees."""

import secrets
import time
from contextlib import contextmanager

from mcp.server.auth.provider import (
    AccessToken,
    AuthorizationCode,
    ProviderTokenVerifier,
    RefreshToken,
    construct_redirect_uri,
)
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions
from mcp.shared.auth import OAuthToken

from tests.support import mcp_server


class Accounts:
    def __init__(self):
        self.clients = {}
        self.codes = {}
        self.access = {}
        self.refresh = {}
        self.sign_ins = []
        self.refuses = False

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client_info):
        self.clients[client_info.client_id] = client_info

    async def authorize(self, client, params):
        self.sign_ins.append(params)
        back = str(params.redirect_uri)
        if self.refuses:
            return construct_redirect_uri(back, error="access_denied", state=params.state)
        code = secrets.token_hex()
        self.codes[code] = AuthorizationCode(
            **{**params.model_dump(exclude={"state"}), "scopes": params.scopes or []},
            code=code,
            client_id=client.client_id,
            expires_at=time.time() + 300,
        )
        return construct_redirect_uri(back, code=code, state=params.state)

    async def load_authorization_code(self, client, authorization_code):
        return self.codes.pop(authorization_code, None)

    async def exchange_authorization_code(self, client, authorization_code):
        return self._issue(client, authorization_code.scopes)

    async def load_refresh_token(self, client, refresh_token):
        return self.refresh.pop(refresh_token, None)

    async def exchange_refresh_token(self, client, refresh_token, scopes):
        return self._issue(client, scopes)

    async def load_access_token(self, token):
        return self.access.get(token)

    def _issue(self, client, scopes):
        access = AccessToken(token=secrets.token_hex(), client_id=client.client_id, scopes=scopes)
        refresh = RefreshToken(token=secrets.token_hex(), client_id=client.client_id, scopes=scopes)
        self.access[access.token] = access
        self.refresh[refresh.token] = refresh
        return OAuthToken(access_token=access.token, refresh_token=refresh.token, expires_in=3600)


@contextmanager
def protected_server(accounts, *, registration=True):
    def make_app(url):
        settings = AuthSettings(
            issuer_url=url.removesuffix("/mcp"),
            resource_server_url=url,
            validate_token_resource=False,
            client_registration_options=ClientRegistrationOptions(enabled=registration),
        )
        return mcp_server.new_server().streamable_http_app(
            auth=settings,
            auth_server_provider=accounts,
            token_verifier=ProviderTokenVerifier(accounts),
        )

    with mcp_server.http_server("/mcp", make_app=make_app) as url:
        yield url
