"""A store over an S3 prefix, through boto3."""

import os
import threading
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Self

import boto3
from botocore.config import Config

from shardline.errors import CorruptData, NotFound
from shardline.storage.failures import explained
from shardline.storage.multipart import put_stream
from shardline.storage.store import Entry, Store

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client

_CONFIG = Config(retries={"mode": "standard", "max_attempts": 8}, max_pool_connections=64)
_creating = threading.Lock()


@cache
def _client(_pid: int, _endpoint: str | None) -> "S3Client":
    """One client per process, since a forked child must not share its parent's connections."""
    return boto3.Session().client("s3", config=_CONFIG)


class S3Store(Store):
    def __init__(self, bucket: str, prefix: str = "") -> None:
        self.bucket = bucket
        self.prefix = f"{prefix.strip('/')}/".lstrip("/")  # empty, or ending in a slash

    @property
    def client(self) -> "S3Client":
        with _creating:
            return _client(os.getpid(), os.environ.get("AWS_ENDPOINT_URL"))

    @property
    def uri(self) -> str:
        return f"s3://{self.bucket}/{self.prefix}".rstrip("/")

    def child(self, prefix: str) -> Self:
        return type(self)(self.bucket, self.prefix + prefix)

    def read_tagged(self, key: str) -> tuple[bytes, str]:
        with explained(self.locate(key)):
            reply = self.client.get_object(Bucket=self.bucket, Key=self.prefix + key)
            return reply["Body"].read(), reply["ETag"]

    def read_range(self, key: str, start: int, length: int) -> bytes:
        if length == 0:
            return b""
        with explained(self.locate(key)):
            span = f"bytes={start}-{start + length - 1}"
            data = self.client.get_object(Bucket=self.bucket, Key=self.prefix + key, Range=span)[
                "Body"
            ].read()
        if len(data) != length:
            raise CorruptData(f"{self.locate(key)} ends before byte {start + length}.")
        return data

    def write(self, key: str, data: bytes) -> None:
        with explained(self.locate(key)):
            self.client.put_object(Bucket=self.bucket, Key=self.prefix + key, Body=data)

    def write_stream(self, key: str, chunks: Iterable[bytes]) -> None:
        with explained(self.locate(key)):
            put_stream(self.client, self.bucket, self.prefix + key, chunks)

    def write_if(self, key: str, data: bytes, tag: str | None) -> None:
        with explained(self.locate(key)):
            if tag is None:
                self.client.put_object(Bucket=self.bucket, Key=self.prefix + key, Body=data, IfNoneMatch="*")
            else:
                self.client.put_object(Bucket=self.bucket, Key=self.prefix + key, Body=data, IfMatch=tag)

    def upload(self, path: Path, key: str) -> None:
        with explained(self.locate(key)), path.open("rb") as file:
            self.client.upload_fileobj(file, self.bucket, self.prefix + key)

    def download(self, key: str, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        with explained(self.locate(key)):
            self.client.download_file(self.bucket, self.prefix + key, str(path))

    def exists(self, key: str) -> bool:
        # Not HEAD: its reply has no body, so it cannot tell a missing key from a missing bucket.
        try:
            self.read_range(key, 0, 1)
        except NotFound:
            return False
        except CorruptData:
            pass  # an empty object
        return True

    def entries(self) -> Iterator[Entry]:
        with explained(self.uri):
            paginator = self.client.get_paginator("list_objects_v2")
            for page in paginator.paginate(Bucket=self.bucket, Prefix=self.prefix):
                for item in page.get("Contents", []):
                    yield Entry(item["Key"].removeprefix(self.prefix), item["Size"], item["ETag"])

    def folders(self) -> list[str]:
        with explained(self.uri):
            paginator = self.client.get_paginator("list_objects_v2")
            pages = paginator.paginate(Bucket=self.bucket, Prefix=self.prefix, Delimiter="/")
            found = (item["Prefix"] for page in pages for item in page.get("CommonPrefixes", []))
            return sorted(name.removeprefix(self.prefix).removesuffix("/") for name in found)

    def delete(self, key: str) -> None:
        with explained(self.locate(key)):
            self.client.delete_object(Bucket=self.bucket, Key=self.prefix + key)
