"""Keeps enough of each request for a policy evaluator to tell its action, resource and conditions."""

import io
import json
import re
import threading
from pathlib import Path

from werkzeug.wrappers import Request

from shardline.tools.rehearsal.emulator import ADMIN

_SCOPE = re.compile(r"Credential=(?P<caller>[^/]+)/\d+/[^/]+/(?P<service>[^/]+)/")
_HEADERS = ("Content-Type", "If-Match", "If-None-Match", "X-Amz-Copy-Source", "X-Amz-Target")
_appending = threading.Lock()


def body_of(request: Request) -> bytes:
    """It can still be read afterwards."""
    body = request.get_data()
    request.environ["wsgi.input"] = io.BytesIO(body)
    return body


def service_of(request: Request) -> str | None:
    scope = _SCOPE.search(request.headers.get("Authorization", ""))
    return scope["service"] if scope else None


def record(request: Request, file: Path) -> None:
    scope = _SCOPE.search(request.headers.get("Authorization", ""))
    if not scope or scope["caller"] == ADMIN or scope["caller"].startswith("ASIA"):  # a role that CDK assumed
        return
    call = scope.groupdict() | {
        "method": request.method,
        "path": request.path,
        "query": request.args.to_dict(),
        "headers": {name: request.headers[name] for name in _HEADERS if name in request.headers},
        "body": "" if scope["service"] == "s3" else body_of(request).decode("latin-1"),
    }
    with _appending, file.open("a") as calls:
        print(json.dumps(call), file=calls)
