"""A client of `nx-eda mcp`. It needs only the standard library."""

from __future__ import annotations

import http.client
import itertools
import json
import os
import subprocess
import threading
import time
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from urllib.parse import urlsplit

_PROTOCOL = "2025-06-18"
_SERVER = ("node", str(Path(__file__).resolve().parents[1] / "eda" / "cli" / "nx-eda.js"), "mcp")
_LONGEST_WAIT_S = 50
# Replies are small for a model's sake. A program wants them whole.
_WHOLE = {"max_bytes": 1_000_000}


class Refused(Exception):
    """A call or a proposal that was not accepted. `accepted` says what would be."""

    def __init__(self, refusal: dict):
        stop = "" if refusal["message"].endswith((".", "?")) else "."
        super().__init__(f"{refusal['message']}{stop} Accepted: {refusal['accepted']}")
        self.code: str = refusal["code"]
        self.accepted: str = refusal["accepted"]


class CandidateState(str, Enum):
    PROPOSED = "proposed"
    VALIDATED = "validated"
    EXECUTING = "executing"
    EVALUATED = "evaluated"
    SELECTED = "selected"
    REJECTED = "rejected"
    TIMED_OUT = "timed_out"


@dataclass(frozen=True)
class Result:
    id: str
    state: CandidateState
    feasible: bool
    reason: str | None
    #: By name: `value`, `unit`, and `change` from the baseline.
    metrics: dict


class AgentRuntime:
    """Starts a server in the workspace at `cwd`, or talks to the one at `url`."""

    def __init__(self, url: str | None = None, *, token: str | None = None, cwd=None, command=_SERVER):
        self._link = _Http(url, token or os.environ.get("NX_EDA_MCP_TOKEN", "")) if url else _Stdio(command, cwd)
        self._ids = itertools.count(1)
        client = {"name": "nx-eda-python", "version": "1"}
        self._request("initialize", {"protocolVersion": _PROTOCOL, "capabilities": {}, "clientInfo": client})
        self._link.send({"jsonrpc": "2.0", "method": "notifications/initialized"})

    def create_experiment(self, study: str, **spec) -> Experiment:
        """Takes `goal`, `minimize`, `maximize`, `capabilities`, `policy`, `budget` and `baseline`."""
        return self.experiment(self.call("create", study=study, **spec)["experiment"])

    def experiment(self, id: str) -> Experiment:
        return Experiment(self, id)

    def tools(self) -> list[str]:
        return [tool["name"] for tool in self._request("tools/list", {})["tools"]]

    def call(self, tool: str, **arguments) -> dict:
        """Calls any tool of the server. Arguments that are None are left out."""
        result = self._request("tools/call", {"name": tool, "arguments": _exact(_given(arguments))})
        reply = result.get("structuredContent")
        if reply is None:
            raise RuntimeError(result["content"][0]["text"])
        if result.get("isError"):
            raise Refused(reply["refused"])
        return reply

    def close(self) -> None:
        """Submitted work goes on."""
        self._link.close()

    def __enter__(self) -> AgentRuntime:
        return self

    def __exit__(self, *_) -> None:
        self.close()

    def _request(self, method: str, params: dict) -> dict:
        response = self._link.send({"jsonrpc": "2.0", "id": next(self._ids), "method": method, "params": params})
        if "error" in response:
            raise RuntimeError(response["error"]["message"])
        return response["result"]


@dataclass(frozen=True)
class Experiment:
    runtime: AgentRuntime
    id: str

    def call(self, tool: str, **arguments) -> dict:
        """Calls a tool, such as `query` or `explain`, for this experiment."""
        return self.runtime.call(tool, **{"experiment": self.id, **_WHOLE, **arguments})

    def submit(self, parameters=None, *, patch=None, stage=None, fidelity=None, idempotency_key=None) -> Candidate:
        proposal = _given({"parameters": parameters, "patch": patch, "stage": stage, "fidelity": fidelity})
        return self._candidate(self.call("submit", proposals=[proposal], idempotency_key=idempotency_key))

    def wait(self, candidates: list[str] | None = None, timeout_s: float = float("inf")) -> dict:
        """Raises TimeoutError if they have not ended by then. The work goes on."""
        deadline = time.monotonic() + timeout_s
        while True:
            left = max(0, deadline - time.monotonic())
            progress = self.call("wait", candidates=candidates, timeout_s=min(left, _LONGEST_WAIT_S))
            if progress["done"]:
                return progress
            if time.monotonic() >= deadline:
                raise TimeoutError(f"after {timeout_s} s: {progress['counts']}")

    def select(self, candidate: str | None = None) -> dict:
        return self.call("select", candidate=candidate)

    def commit(self, candidate: str | None = None, *, expected_head=None, message=None) -> dict:
        """Check its `outcome`: after a `conflict`, nothing is committed."""
        return self.call("commit", candidate=candidate, expected_head=expected_head, message=message)

    def rebase(self, candidate: str) -> Candidate:
        return self._candidate(self.call("resubmit", candidates=[candidate], rebase=True))

    def _candidate(self, submission: dict) -> Candidate:
        if "refusals" in submission:
            raise Refused(submission["refusals"][0])
        return Candidate(self, submission["ids"][0])


@dataclass(frozen=True)
class Candidate:
    experiment: Experiment
    id: str

    def wait(self, timeout_s: float = float("inf")) -> Result:
        [row] = self.experiment.wait([self.id], timeout_s)["candidates"]
        return Result(row["id"], CandidateState(row["state"]), row["feasible"], row.get("reason"), row["metrics"])


def _given(arguments: dict) -> dict:
    return {name: value for name, value in arguments.items() if value is not None}


def _exact(value):
    """The server's JSON reader would round a whole number beyond 2**53, so such a one goes as its digits."""
    if isinstance(value, dict):
        return {name: _exact(item) for name, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [_exact(item) for item in value]
    return str(value) if isinstance(value, (int, float)) and abs(value) >= 2**53 else value


def _answers(message: dict, request: dict) -> bool:
    return message.get("id") == request["id"] and "method" not in message


class _Stdio:
    def __init__(self, command, cwd):
        self._process = subprocess.Popen(command, cwd=cwd, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._turn = threading.Lock()

    def send(self, request: dict) -> dict:
        with self._turn:
            self._process.stdin.write(json.dumps(request, allow_nan=False).encode() + b"\n")
            self._process.stdin.flush()
            if "id" not in request:
                return {}
            for line in self._process.stdout:
                if _answers(message := json.loads(line), request):
                    return message
        raise ConnectionError(f"the server ended with status {self._process.wait()}")

    def close(self) -> None:
        with self._process:
            pass


class _Http:
    def __init__(self, url: str, token: str):
        self._url = urlsplit(url)
        self._headers = {
            "Authorization": f"Bearer {token}",
            "Content-Type": "application/json",
            "Accept": "application/json, text/event-stream",
            "MCP-Protocol-Version": _PROTOCOL,
        }

    def send(self, request: dict) -> dict:
        # Not urllib, which would hand the token to a proxy or follow a redirect with it.
        kind = http.client.HTTPSConnection if self._url.scheme == "https" else http.client.HTTPConnection
        connection = kind(self._url.netloc)
        try:
            path = self._url.path.rstrip("/") or "/mcp"
            connection.request("POST", path, json.dumps(request, allow_nan=False), self._headers)
            response = connection.getresponse()
            body = response.read()
        finally:
            connection.close()
        if response.status >= 300:
            raise ConnectionError(f"HTTP {response.status}: {body.decode().strip()}")
        if "id" not in request:
            return {}
        events = [line[5:] for line in body.splitlines() if line.startswith(b"data:")]
        for message in map(json.loads, events if "event-stream" in response.headers["Content-Type"] else [body]):
            if _answers(message, request):
                return message
        raise ConnectionError("the server closed the stream without an answer")

    def close(self) -> None:
        pass
