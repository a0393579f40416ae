"""HTTP with time-outs, retries where they are safe, and errors as the library's exceptions."""

import email.utils
import random
import re
import time
import urllib.request
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

import httpx

from stackweights.core.errors import (
    InputError,
    StackweightsError,
    UnavailableError,
    error_from_response,
    show,
)

_CONNECT_SECONDS = 10.0
_FIRST_PAUSE_SECONDS = 0.25
_LONGEST_PAUSE_SECONDS = 60.0
# After these the service has not seen the request, so even a write can be sent again.
_NOT_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)
_OUTAGES = (502, 503, 504)
_LOOPBACK = re.compile(r"(.*\.)?localhost|127(\.\d+){3}|::1")


class Connection:
    """A pool of connections to one service. Threads may share it."""

    def __init__(self, url: str, api_key: str | None, timeout: float | None, retries: int) -> None:
        base = _read_url(url)
        self.url = str(base.copy_with(userinfo=b"")).rstrip("/")
        self._timeout = timeout
        self._retries = retries
        self._http = httpx.Client(
            base_url=base,
            transport=_transport_to(base),
            # Errors and warnings then mark the options that they name, for a command's flags.
            headers={"Stackweights-Templates": "true", **_authorization(api_key)},
            timeout=httpx.Timeout(
                timeout, connect=min(timeout or _CONNECT_SECONDS, _CONNECT_SECONDS)
            ),
        )

    def close(self) -> None:
        self._http.close()

    def ask(self, method: str, path: str, **request: Any) -> Any:
        """The decoded JSON answer."""
        response = self.send(method, path, **request)
        try:
            return response.json()
        except ValueError:
            raise self._foreign_answer(response) from None

    def send(
        self,
        method: str,
        path: str,
        *,
        repeatable: bool = False,
        query: Mapping[str, Any] | None = None,
        headers: Mapping[str, str] | None = None,
        body: bytes | None = None,
    ) -> httpx.Response:
        """A successful response. `repeatable` says that a second arrival does no harm."""
        repeatable = repeatable or method in ("GET", "PUT")
        params = {name: value for name, value in (query or {}).items() if value is not None}
        attempt = 0
        while True:
            pause = _FIRST_PAUSE_SECONDS * min(2**attempt, 32) * random.uniform(1, 1.5)
            may_retry = attempt < self._retries
            try:
                response = self._http.request(
                    method, path, params=params, headers=headers, content=body
                )
            except httpx.RequestError as failure:
                if not (may_retry and _is_worth_retrying(failure, repeatable)):
                    raise self._no_answer(failure) from failure
            else:
                if response.is_success:
                    return response
                status = response.status_code
                pause = max(pause, _retry_after(response))
                is_passing = status == 429 or (repeatable and status in _OUTAGES)
                if not (may_retry and is_passing and pause <= _LONGEST_PAUSE_SECONDS):
                    raise self._refusal(response)
            time.sleep(pause)
            attempt += 1

    def _no_answer(self, failure: httpx.RequestError) -> UnavailableError:
        if isinstance(failure, _NOT_SENT):
            message = f"Cannot reach {self.url} ({failure}). Check the URL, and that it is serving."
            return UnavailableError("unreachable", message, "url")
        if isinstance(failure, httpx.TimeoutException):
            message = f"{self.url} did not answer within {self._timeout:g} s. Raise 'timeout'"
            return UnavailableError("timeout", f"{message}, or submit the fit as a job.", "timeout")
        message = f"The connection to {self.url} broke ({failure}); the request may have arrived."
        return UnavailableError("connection_lost", message)

    def _refusal(self, response: httpx.Response) -> StackweightsError:
        try:
            return error_from_response(response.status_code, response.json())
        except (ValueError, KeyError, TypeError):
            return self._foreign_answer(response)

    def _foreign_answer(self, response: httpx.Response) -> StackweightsError:
        """For what a proxy or another program answered. The status still picks the class."""
        status = response.status_code
        message = f"{self.url} answered with status {status}, but not as Stackweights does."
        if response.is_redirect and "location" in response.headers:
            message += f" It redirects to {show(response.headers['location'])}."
        detail = {"code": "unexpected_answer", "message": f"{message} Check the URL and any proxy."}
        is_outage = status in _OUTAGES or status < 400
        return error_from_response(503 if is_outage else status, {"error": detail})


def path_segment(name: object, field: str) -> str:
    """A user's name as exactly one segment of a path."""
    if not isinstance(name, str) or not name:
        raise InputError("invalid_value", f"'{field}' is {show(name)}. Give it as text.", field)
    # Plain dots would be resolved as "this folder" and "the parent".
    return quote(name, safe="", errors="replace").replace(".", "%2E")


def _read_url(url: str) -> httpx.URL:
    try:
        parsed = httpx.URL(url)
    except (httpx.InvalidURL, TypeError):
        parsed = httpx.URL()
    if parsed.scheme not in ("http", "https") or not parsed.host or parsed.query:
        message = f"'url' is {show(url)}. Give an address such as http://localhost:8000."
        raise InputError("invalid_value", message, "url")
    return parsed


def _transport_to(url: httpx.URL) -> httpx.HTTPTransport:
    """httpx would set up every proxy in the environment, and fail on one that is not needed."""
    proxies = urllib.request.getproxies()
    scheme = url.scheme if url.scheme in proxies else "all"
    proxy = proxies.get(scheme)
    # A proxy would look for a service on loopback on its own machine.
    if not proxy or _LOOPBACK.fullmatch(url.host) or _bypasses_proxies(url):
        return httpx.HTTPTransport()
    try:
        return httpx.HTTPTransport(proxy=proxy if "://" in proxy else f"http://{proxy}")
    except ImportError:
        problem = "a SOCKS proxy. Run pip install 'httpx[socks]'"
    except (ValueError, httpx.InvalidURL):
        problem = "no http://, https:// or socks5:// address. Correct it"
    # The value is not quoted, since it may hold a password.
    variable = f"{scheme.upper()}_PROXY"
    message = f"{variable} holds {problem}, or add {show(url.host)} to NO_PROXY."
    raise InputError("invalid_setting", message, variable)


def _bypasses_proxies(url: httpx.URL) -> bool:
    return any(map(urllib.request.proxy_bypass, (url.netloc.decode(), url.host)))


def _authorization(api_key: str | None) -> dict[str, str]:
    if not api_key:
        return {}
    key = api_key.strip() if isinstance(api_key, str) else ""
    if not (key and key.isascii() and key.isprintable()):
        message = "'api_key' is not a key. Give the text that `stackweights keys` printed."
        raise InputError("invalid_value", message, "api_key")
    return {"Authorization": f"Bearer {key}"}


def _is_worth_retrying(failure: httpx.RequestError, repeatable: bool) -> bool:
    """A request that ran out of time is not repeated: the user set that bound."""
    if isinstance(failure, _NOT_SENT):
        return True
    return repeatable and not isinstance(failure, httpx.TimeoutException)


def _retry_after(response: httpx.Response) -> float:
    """The seconds that the header asks for, as a count or as a date; 0 without one."""
    value = response.headers.get("retry-after", "")
    if value.isdecimal():
        return float(value)
    date = email.utils.parsedate_tz(value)
    return email.utils.mktime_tz(date) - time.time() if date else 0.0
