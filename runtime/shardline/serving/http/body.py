"""Reads a request's body within the limits on size, time and memory."""

import asyncio
import zlib

from starlette.requests import ClientDisconnect, Request

from shardline.serving.admission import Ticket
from shardline.serving.options import Options
from shardline.serving.refusals import BadRequest, TooLarge, TooSlow, quoted

_GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS


async def read_body(request: Request, ticket: Ticket, options: Options) -> bytes:
    _check_size(int(request.headers.get("content-length", 0)), options)
    chunks = []
    try:
        async with asyncio.timeout(options.upload_seconds):
            async for chunk in request.stream():
                _check_size(ticket.bytes + len(chunk), options)
                ticket.add_bytes(len(chunk))
                chunks.append(chunk)
    except TimeoutError as error:
        raise TooSlow(f"The body did not arrive within {options.upload_seconds:g} s.") from error
    except ClientDisconnect as error:
        raise BadRequest("The client left before the end of the body.") from error
    body = b"".join(chunks)
    encoding = request.headers.get("content-encoding", "identity").lower()
    if encoding != "identity":
        body = _inflate(body, encoding, options)
        ticket.add_bytes(max(0, len(body) - ticket.bytes))
    return body


def _inflate(body: bytes, encoding: str, options: Options) -> bytes:
    if encoding not in {"gzip", "deflate"}:
        raise BadRequest(f"Content-Encoding may be gzip or deflate, and is {quoted(encoding)}.")
    stream = zlib.decompressobj(_GZIP_OR_ZLIB)
    try:
        plain = stream.decompress(body, options.max_body_bytes + 1)
    except zlib.error as error:
        raise BadRequest(f"The body is not valid {encoding}.") from error
    _check_size(len(plain), options)
    if not stream.eof:
        raise BadRequest(f"The {encoding} body is cut off.")
    return plain


def _check_size(size: int, options: Options) -> None:
    if size > options.max_body_bytes:
        raise TooLarge(f"The body is larger than the limit of {options.max_body_mib} MiB.")
