"""The gateway's HTTP interface, for one epoch."""

import http.client
import json
import os
import ssl
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self
from urllib.parse import quote, urlsplit

from labctl.errors import GatewayUnreachable, LabctlError

Json = dict[str, Any]

# The gateway gives an action, and the intruder's answer to it, ten minutes.
TIMEOUT_SECONDS = 660.0


@dataclass(frozen=True)
class Tool:
    """A tool that the token allows. parameters is a JSON Schema."""

    name: str
    description: str
    parameters: Json


class Gateway:
    """A defender's way into one epoch. It uses no proxy and follows no redirect, so the token goes nowhere else."""

    def __init__(self, url: str, token: str, *, tls: ssl.SSLContext | None = None) -> None:
        self._parts = urlsplit(url)
        if self._parts.scheme not in ("http", "https") or not self._parts.hostname:
            raise ValueError(f"the gateway's URL: got {url!r}, want http://HOST:PORT or https://HOST:PORT")
        self._token = token.strip()
        if not (self._token.isascii() and self._token.isprintable()):
            raise ValueError("the gateway's token holds a character that no token has")
        self.url = url
        self._tls = tls

    @classmethod
    def from_environment(cls) -> Self:
        """Return the gateway that `labctl run --agent` names to its command."""
        try:
            return cls(os.environ["LABCTL_GATEWAY_URL"], os.environ["LABCTL_GATEWAY_TOKEN"])
        except KeyError as missing:
            raise LabctlError(f"{missing.args[0]} is not set; start this program with 'labctl run --agent'") from None

    def briefing(self) -> Json:
        """Return the task, the hosts and users, the tools' names and the budget. It costs no step."""
        return self._admitted("GET", "/v1/epoch")

    def tools(self) -> list[Tool]:
        """Return the tools that this epoch allows. It costs no step."""
        paths = self._admitted("GET", "/v1/openapi.json")["paths"]
        operations = {name: paths[f"/v1/tools/{name}"]["post"] for name in self.briefing()["tools"]}
        return [
            Tool(name, operation["description"], operation["requestBody"]["content"]["application/json"]["schema"])
            for name, operation in operations.items()
        ]

    def call(self, tool: str, params: Mapping[str, Any] | None = None) -> Json:
        """Use a tool, for one step. A failure or a refusal is a reply whose "ok" is false."""
        # In a path, these would name another route.
        name = "%20" if tool in ("", ".", "..") else quote(tool[:200], safe="", errors="replace")
        return self._request("POST", f"/v1/tools/{name}", dict(params or {}))

    def feed(self, after: int = 0, wait: int = 0) -> Json:
        """Return the news since item number after, waiting up to wait seconds for some. It costs no step."""
        return self._admitted("GET", f"/v1/feed?after={after:d}&wait={wait:d}")

    def report_usage(
        self, *, input_tokens: int | None = None, output_tokens: int | None = None, usd: float | None = None
    ) -> None:
        """Record the epoch's cost so far. Send it before the report."""
        self._admitted("POST", "/v1/usage", {"input_tokens": input_tokens, "output_tokens": output_tokens, "usd": usd})

    def _admitted(self, method: str, path: str, body: Json | None = None) -> Json:
        reply = self._request(method, path, body)
        if reply.get("ok") is False:
            raise LabctlError(f"{method} {path}: {reply.get('error')}")
        return reply

    def _request(self, method: str, path: str, body: Json | None) -> Json:
        address = self._parts.netloc
        connection = (
            http.client.HTTPSConnection(address, timeout=TIMEOUT_SECONDS, context=self._tls)
            if self._parts.scheme == "https"
            else http.client.HTTPConnection(address, timeout=TIMEOUT_SECONDS)
        )
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": "application/json"}
        data = None if body is None else json.dumps(body).encode()
        try:
            connection.request(method, self._parts.path.rstrip("/") + path, data, headers)
            response = connection.getresponse()
            text = response.read()
        except (OSError, http.client.HTTPException) as error:
            raise GatewayUnreachable(f"{method} {path}: no answer from {self.url}: {error}") from None
        finally:
            connection.close()
        try:
            reply = json.loads(text)
        except ValueError:
            reply = None
        if not isinstance(reply, dict):
            raise LabctlError(f"{method} {path}: {self.url} answered HTTP {response.status} without a JSON object")
        return reply
