"""The gRPC server."""

import json
from collections.abc import Awaitable, Callable
from http import HTTPStatus
from typing import Any

import grpc

from shardline.serving.refusals import Refusal, Unavailable
from shardline.serving.rpc import messages
from shardline.serving.rpc.codec import read_request, write_reply
from shardline.serving.service import Service

_CODES = {
    HTTPStatus.BAD_REQUEST: grpc.StatusCode.INVALID_ARGUMENT,
    HTTPStatus.NOT_FOUND: grpc.StatusCode.NOT_FOUND,
    HTTPStatus.SERVICE_UNAVAILABLE: grpc.StatusCode.UNAVAILABLE,
}


def create_server(service: Service) -> grpc.aio.Server:
    methods = _Methods(service)
    inference = {
        "ServerLive": _handler(methods.live, messages.Empty),
        "ServerReady": _handler(methods.ready, messages.Empty),
        "ServerMetadata": _handler(methods.server_metadata, messages.Empty),
        "ModelReady": _handler(methods.model_ready, messages.ModelAddress),
        "ModelMetadata": _handler(methods.model_metadata, messages.ModelAddress),
        "ModelInfer": _handler(methods.infer, messages.InferRequest),
    }
    load_balancer = {"healthcheck": _handler(methods.health, messages.Empty)}
    return grpc.aio.server(
        handlers=[
            grpc.method_handlers_generic_handler("inference.GRPCInferenceService", inference),
            grpc.method_handlers_generic_handler("AWS.ALB", load_balancer),
        ],
        options=[
            ("grpc.max_receive_message_length", service.options.max_body_bytes),
            ("grpc.so_reuseport", 0),  # or a second server would silently share the port
        ],
    )


class _Methods:
    def __init__(self, service: Service) -> None:
        self._service = service

    async def live(self, _: Any) -> Any:
        return messages.Flag(value=True)

    async def ready(self, _: Any) -> Any:
        return messages.Flag(value=self._service.ready)

    async def health(self, _: Any) -> Any:
        """A load balancer reads only the status code, which ServerReady leaves at OK."""
        if not self._service.healthy:
            raise Unavailable("The server is not ready.")
        return messages.Empty()

    async def server_metadata(self, _: Any) -> Any:
        described = self._service.describe()
        del described["properties"]  # the message has no field for them; a model's metadata names the CPU
        return messages.ServerMetadata(**described)

    async def model_ready(self, request: Any) -> Any:
        try:
            await self._service.repository.get(request.name, request.version)
        except Refusal:
            return messages.Flag(value=False)
        return messages.Flag(value=True)

    async def model_metadata(self, request: Any) -> Any:
        described = await self._service.describe_model(request.name, request.version)
        described["properties"] = [
            {"key": key, "value": value if isinstance(value, str) else json.dumps(value)}
            for key, value in described["properties"].items()
        ]
        return messages.ModelMetadata(**described)

    async def infer(self, request: Any) -> Any:
        size = request.ByteSize()
        async with self._service.call("grpc", request.model_name, request.model_version, size) as call:
            query = read_request(request, call.model.signature)
            return write_reply(call.model, request.id, await call.answer(query))


def _handler(method: Callable[[Any], Awaitable[Any]], request_type: Any) -> Any:
    async def handle(request: Any, context: grpc.aio.ServicerContext) -> Any:
        try:
            return await method(request)
        except Refusal as refusal:
            # Not abort(), whose exception would keep the request in memory until the next full collection.
            context.set_code(_CODES.get(refusal.status, grpc.StatusCode.INTERNAL))
            context.set_details(str(refusal))
            return messages.Empty()

    return grpc.unary_unary_rpc_method_handler(
        handle, request_type.FromString, lambda reply: reply.SerializeToString()
    )
