import logging
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any
from wsgiref.types import StartResponse, WSGIEnvironment

from moto.moto_server.werkzeug_app import DomainDispatcherApplication, MotoRequestHandler, create_backend_app
from werkzeug.serving import make_server
from werkzeug.wrappers import Request, Response

from shardline.tools.rehearsal.emulator import (
    JOBS_PATH,
    RESERVATIONS_PATH,
    SERVER_PATH,
    batch,
    cloudformation,
    instances,
    recording,
)

moto = DomainDispatcherApplication(create_backend_app)

_TOLD: dict[str, Callable[[str, Any], None]] = {
    JOBS_PATH: batch.report,
    RESERVATIONS_PATH: instances.reservations.__setitem__,
    SERVER_PATH: instances.server.__setitem__,
}


def application(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
    request = Request(environ)
    folder, _, name = request.path.rpartition("/")
    if f"{folder}/" in _TOLD:
        _TOLD[f"{folder}/"](name, request.get_json())
        return Response(status=204)(environ, start_response)
    recording.record(request, Path(sys.argv[2]))
    reply: Iterable[bytes] = (instances.answer(request) or moto)(environ, start_response)
    return reply


logging.getLogger("werkzeug").setLevel(logging.ERROR)
cloudformation.fill_gaps()
batch.fill_gaps()
make_server(
    "127.0.0.1", int(sys.argv[1]), application, True, request_handler=MotoRequestHandler
).serve_forever()
