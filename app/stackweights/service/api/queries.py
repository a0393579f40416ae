"""Query parameters that a route does not know: an error, or a warning where callers rely on 200."""

from collections.abc import Iterable
from urllib.parse import quote

from fastapi.routing import APIRoute, APIRouter, iter_route_contexts
from starlette.datastructures import MutableHeaders, QueryParams
from starlette.routing import Match
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from stackweights.core.errors import InputError, nearest, show, suggest
from stackweights.core.fields import Fields

# The routes of release 0.1, which ignored what they did not know. No route joins this list.
_LENIENT = {
    "GET": "/ /health /ready /metrics /combiners /combiners/{id} /combiners/{id}/report "
    "/combiners/{id}/export /jobs/{id} /soi /algorithms /meta-features /similarity-models "
    "/similarity-models/{version} /tasks /tasks/export /tasks/{name}",
    "POST": "/fit-weights /predict /soi /meta-features /similarity /similarity-models "
    "/similarity-models/{version}/activate /tasks /tasks/import",
    "PUT": "/tasks/{name}",
    "DELETE": "/combiners/{id} /jobs/{id} /tasks/{name}",
}
_MOST_WARNINGS = 5
_SHOWN_CHARACTERS = 60


class UnknownQueries:
    """Middleware, for the routes in the OpenAPI document."""

    def __init__(self, app: ASGIApp, routers: Iterable[APIRouter]) -> None:
        self._app = app
        found = iter_route_contexts([route for router in routers for route in router.routes])
        routes = (context.original_route for context in found)
        self._routes = [
            one for one in routes if isinstance(one, APIRoute) and one.include_in_schema
        ]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        warnings = self._check(scope) if scope.get("query_string") else []

        async def send_with_warnings(message: Message) -> None:
            if message["type"] == "http.response.start":
                for warning in warnings:
                    MutableHeaders(scope=message).append("Warning", warning)
            await send(message)

        await self._app(scope, receive, send_with_warnings if warnings else send)

    def _check(self, scope: Scope) -> list[str]:
        route = next((one for one in self._routes if one.matches(scope)[0] is Match.FULL), None)
        if route is None:
            return []
        method, path = scope["method"], route.path_format
        known = [parameter.alias for parameter in route.dependant.query_params]
        known += [one["name"] for one in (route.openapi_extra or {}).get("parameters", ())]
        unknown = [name for name in QueryParams(scope["query_string"]) if name not in known]
        if unknown and path not in _LENIENT.get(method, "").split():
            scope["route"] = route
            message = f"Unknown query parameter {show(unknown[0])}. {suggest(unknown[0], known)}"
            raise InputError("unknown_field", message, Fields({}, "").path(unknown[0]))
        return [
            _warning(name, known, method in ("POST", "PUT")) for name in unknown[:_MOST_WARNINGS]
        ]


def _warning(name: str, known: list[str], has_body: bool) -> str:
    advice = " Fields belong in the body." * has_body
    if similar := nearest(name, known):
        advice = f" Did you mean {similar}?"
    shown = quote(name[:_SHOWN_CHARACTERS], safe="")
    return f'299 - "The query parameter {shown} is unknown, and was ignored.{advice}"'
