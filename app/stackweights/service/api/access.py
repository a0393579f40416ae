"""Who may call: API keys and their scopes, and the checks that keep other web sites out."""

import base64
import ipaddress
from functools import lru_cache
from typing import Annotated, Any
from urllib.parse import urlsplit

from fastapi import Depends, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from starlette.datastructures import Headers

from stackweights.core.errors import AuthError, ForbiddenError, show
from stackweights.service.api.context import CurrentService, Service
from stackweights.service.settings import Settings

_BEARER = HTTPBearer(
    auto_error=False,
    scheme_name="apiKey",
    description="From `stackweights keys create`. A server on loopback needs none.",
)


class RequiredScope:
    """A dependency that lets in keys with any one of `scopes`."""

    def __init__(self, scopes: tuple[str, ...], despite_outage: bool) -> None:
        self.scopes = scopes
        self._despite_outage = despite_outage

    async def __call__(
        self,
        request: Request,
        service: CurrentService,
        _bearer: Annotated[HTTPAuthorizationCredentials | None, Depends(_BEARER)],
    ) -> None:
        """`_bearer` is declared for the sake of OpenAPI."""
        await self.check(request, service)

    async def check(self, request: Request, service: Service) -> None:
        if not needs_keys(service.settings):
            return
        secret = _credentials(request.headers)
        if not secret:
            message = (
                "This server needs an API key. Send the header 'Authorization: Bearer KEY', or set "
                "STACKWEIGHTS_API_KEY for the Python client and the commands."
            )
            raise AuthError("missing_key", message)
        key = await service.callers.identify(secret, despite_outage=self._despite_outage)
        if key is None:
            message = "The API key is unknown or revoked. `stackweights keys create` makes one."
            raise AuthError("invalid_key", message)
        request.state.key_id, request.state.key_name = key.id, key.name
        if not set(key.scopes) & set(self.scopes):
            raise ForbiddenError(
                "missing_scope",
                f"This route needs a key with the scope {' or '.join(self.scopes)}; "
                f"this key has {', '.join(key.scopes)}.",
            )


def requires(*scopes: str, despite_outage: bool = False) -> Any:
    """For a route's `dependencies`. `despite_outage` suits a route that may need no database."""
    return Depends(RequiredScope(scopes, despite_outage))


async def _key_name(request: Request) -> str | None:
    return getattr(request.state, "key_name", None)


KeyName = Annotated[str | None, Depends(_key_name)]


def needs_keys(settings: Settings) -> bool:
    if settings.auth == "auto":
        address = _as_address(settings.host)
        return not (address.is_loopback if address else settings.host.lower() == "localhost")
    return settings.auth == "required"


def check_host(headers: Headers, settings: Settings) -> None:
    """Refuse names that are not ours: a site can point its own name at this machine."""
    allowed = settings.allowed_hosts
    if "*" in allowed or (needs_keys(settings) and not allowed):
        return
    name = _split(f"//{headers.get('host', 'localhost')}")[0]
    ours = (*allowed, "localhost", settings.internal_name)
    if name in ours or name.endswith(".localhost") or _as_address(name):
        return
    message = f"This server does not answer to {show(name)}. Add it to STACKWEIGHTS_ALLOWED_HOSTS."
    raise ForbiddenError("host_not_allowed", message, "Host")


def check_origin(method: str, headers: Headers) -> None:
    """Refuse what a browser sends for a page of another origin, short of following a link."""
    site, origin = headers.get("sec-fetch-site"), headers.get("origin")
    if site is not None:
        is_link = method == "GET" and headers.get("sec-fetch-dest") == "document"
        is_allowed = site in ("same-origin", "none") or is_link
    else:
        is_allowed = origin is None or _split(origin)[1] == headers.get("host", "").lower() != ""
    if not is_allowed:
        message = "Pages from other origins cannot use this service. Call it from your own server."
        raise ForbiddenError("cross_origin", message, "Origin")


def _credentials(headers: Headers) -> str | None:
    """Bearer, `X-API-Key`, or Basic with the key as the password or as the user."""
    scheme, _, encoded = headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer" and encoded.strip():
        return encoded.strip()
    if scheme.lower() != "basic" or "x-api-key" in headers:
        return headers.get("x-api-key")
    try:
        user, _, password = base64.b64decode(encoded).decode().partition(":")
    except ValueError:
        return None
    return (password or user).strip()


def _split(url: str) -> tuple[str, str]:
    """The host's name, and the same with its port; empty if the URL is malformed."""
    try:
        parts = urlsplit(url)
    except ValueError:
        return "", ""
    return parts.hostname or "", parts.netloc.lower()


@lru_cache(maxsize=64)
def _as_address(name: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(name)
    except ValueError:
        return None
