"""Inference requests and replies as gRPC messages."""

from typing import Any

from shardline.serving.model import Model
from shardline.serving.refusals import BadRequest
from shardline.serving.rpc import messages
from shardline.serving.signature import Query, Signature, Wanted
from shardline.serving.tensors import Array, Input, datatype_of, to_raw


def read_request(request: Any, signature: Signature) -> Query:
    raw = request.raw_input_contents
    if raw and len(raw) != len(request.inputs):
        raise BadRequest(f"There are {len(request.inputs)} inputs and {len(raw)} raw_input_contents.")
    inputs = [
        Input(each.name, each.datatype, tuple(each.shape), memoryview(raw[index]) if raw else _values(each))
        for index, each in enumerate(request.inputs)
    ]
    return signature.accept(inputs, [Wanted(each.name, _classification(each)) for each in request.outputs])


def write_reply(model: Model, request_id: str, results: list[tuple[Wanted, Array]]) -> Any:
    reply = messages.InferReply(model_name=model.name, model_version=str(model.version), id=request_id)
    for wanted, array in results:
        reply.outputs.add(name=wanted.name, datatype=datatype_of(array), shape=array.shape)
        reply.raw_output_contents.append(to_raw(array))
    return reply


def _values(tensor: Any) -> list[Any]:
    """The one typed list that is filled. Its values are checked against the datatype later."""
    return next((list(values) for _, values in tensor.contents.ListFields()), [])


def _classification(output: Any) -> int:
    given = (each.value for each in output.parameters if each.key == "classification")
    return next((value.int64_param or value.uint64_param for value in given), 0)
