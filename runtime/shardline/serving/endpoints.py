"""One process's HTTP and gRPC endpoints, from their start until they have drained."""

import asyncio
import contextlib
import math
import socket
from collections.abc import AsyncIterator, Iterator

import uvicorn

from shardline.contract import node
from shardline.serving.catalog import Catalog
from shardline.serving.counters import Counters
from shardline.serving.http.app import create_app
from shardline.serving.http.connection import Connections
from shardline.serving.memory import Sweeper
from shardline.serving.options import Options
from shardline.serving.ports import address
from shardline.serving.rpc.server import create_server
from shardline.serving.service import Service
from shardline.telemetry import Metrics

_GRACE_SECONDS = node.DRAIN_SECONDS - 5


class _Uvicorn(uvicorn.Server):
    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        """`serve` handles them: uvicorn would die of the signal after draining, with gRPC still busy."""
        yield


class Endpoints:
    def __init__(self, catalog: Catalog, options: Options, counters: Counters | None = None) -> None:
        self._options = options
        self._cloudwatch = Metrics()
        self.service = Service(catalog, options, self._cloudwatch, counters)
        self._connections = Connections(options)
        config = uvicorn.Config(
            create_app(self.service),
            http=self._connections.protocol(),
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=math.ceil(options.idle_seconds),
            timeout_graceful_shutdown=_GRACE_SECONDS,
        )
        self._http = _Uvicorn(config)

    def stop(self) -> None:
        """Safe from a signal handler or another thread."""
        self.service.draining = self._http.should_exit = True

    @contextlib.asynccontextmanager
    async def open(self, listener: socket.socket, grpc_port: int | None) -> AsyncIterator[None]:
        """On leaving, it waits for the requests in hand."""
        with self._cloudwatch, contextlib.closing(self.service.workers):
            rpc = create_server(self.service)
            if grpc_port:
                rpc.add_insecure_port(address(self._options.host, grpc_port))
            await rpc.start()
            self._serving = asyncio.create_task(self._http.serve([listener]))
            try:
                yield
            finally:
                self.stop()
                await asyncio.gather(self._serving, rpc.stop(_GRACE_SECONDS))

    async def until_stopped(self) -> None:
        sweeper = Sweeper()
        while not (self._http.should_exit or self._serving.done()):
            await asyncio.wait([self._serving], timeout=0.1)
            self._connections.close_idle()
            self.service.monitor.sample()
            sweeper.check()
