"""A store over an S3 prefix, through boto3."""

import os
import threading
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache, partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from shardline.errors import AccessError, Conflict, CorruptData, NotFound
from shardline.storage.failures import aws_errors
from shardline.storage.store import Entry, Store, Upload, jitter

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client
    from mypy_boto3_s3.type_defs import CompletedPartTypeDef

PART_BYTES = 8 << 20  # S3 takes 10,000 parts, each but the last of 5 MiB or more
MOST_PARTS = 5000  # which leaves a file room to grow
_PARTS_IN_FLIGHT = 6
_CONFIG = Config(retries={"mode": "standard", "max_attempts": 8}, max_pool_connections=64)
_BODY_ATTEMPTS = 4
_CONDITIONAL_ATTEMPTS = 8
_FIRST_PAUSE_SECONDS = 0.05
_CLIENT_VARIABLES = "AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3", "AWS_PROFILE", "AWS_ACCESS_KEY_ID"
_creating: dict[int, threading.Lock] = {}  # by process, since a fork may copy a lock that is held


@cache
def _client(_pid: int, *_variables: str | None) -> "S3Client":
    """One client per process, since a forked child must not share its parent's connections."""
    return boto3.Session().client("s3", config=_CONFIG)


class S3Store(Store):
    def __init__(self, bucket: str, prefix: str = "") -> None:
        self.bucket = bucket
        self.prefix = f"{prefix.strip('/')}/".lstrip("/")  # empty, or ending in a slash

    @property
    def client(self) -> "S3Client":
        pid = os.getpid()
        with _creating.setdefault(pid, threading.Lock()):
            return _client(pid, *map(os.environ.get, _CLIENT_VARIABLES))

    @property
    def uri(self) -> str:
        return f"s3://{self.bucket}/{self.prefix}".rstrip("/")

    def region(self) -> str:
        """S3 names a bucket's region even to a caller who may not list it."""
        with aws_errors(self.uri):
            try:
                headers = self.client.head_bucket(Bucket=self.bucket)["ResponseMetadata"]["HTTPHeaders"]
            except ClientError as error:
                headers = error.response["ResponseMetadata"]["HTTPHeaders"]
        return headers.get("x-amz-bucket-region", self.client.meta.region_name)

    def child(self, prefix: str) -> Self:
        return type(self)(self.bucket, self.prefix + prefix)

    def read_tagged(self, key: str) -> tuple[bytes, str]:
        return self._get(key)

    def read_range(self, key: str, start: int, length: int) -> bytes:
        if length == 0:
            return b""
        data, _ = self._get(key, Range=f"bytes={start}-{start + length - 1}")
        if len(data) != length:
            raise CorruptData(f"{self.locate(key)} ends before byte {start + length}.")
        return data

    def write(self, key: str, data: bytes) -> None:
        with aws_errors(self.locate(key)):
            self.client.put_object(Bucket=self.bucket, Key=self.prefix + key, Body=data)

    def write_stream(self, key: str, chunks: Iterable[bytes]) -> None:
        with aws_errors(self.locate(key)):
            self._put_stream(key, chunks)

    def write_if(self, key: str, data: bytes, tag: str | None) -> None:
        condition: dict[str, Any] = {"IfNoneMatch": "*"} if tag is None else {"IfMatch": tag}
        with aws_errors(self.locate(key)):
            for attempt in range(_CONDITIONAL_ATTEMPTS):
                try:
                    self.client.put_object(Bucket=self.bucket, Key=self.prefix + key, Body=data, **condition)
                    return
                except ClientError as error:
                    code = error.response["Error"]["Code"]
                    if code == "NoSuchKey":
                        raise Conflict(f"{self.locate(key)} was deleted by someone else.") from error
                    # If the reply to an earlier attempt was lost, the retry has lost to this very write.
                    retried = attempt or error.response["ResponseMetadata"]["RetryAttempts"]
                    if code == "PreconditionFailed" and retried and self._holds(key, data):
                        return
                    # 409: two writes overlapped, and neither need have won. boto3 does not retry it.
                    if code != "ConditionalRequestConflict" or attempt + 1 == _CONDITIONAL_ATTEMPTS:
                        raise
                time.sleep(jitter.uniform(0, _FIRST_PAUSE_SECONDS * 2**attempt))

    @contextmanager
    def begin_upload(self, key: str) -> Iterator[Upload]:
        """Multipart at any size, since a plain PUT cannot be cancelled."""
        with aws_errors(self.locate(key)), self._multipart(key) as upload:
            yield upload

    def cancel_upload(self, key: str, upload: str) -> None:
        try:
            with suppress(Conflict), aws_errors(self.locate(key)):  # Conflict: it is no longer open
                self.client.abort_multipart_upload(Bucket=self.bucket, Key=self.prefix + key, UploadId=upload)
        except AccessError as error:
            raise AccessError(
                f"{error} It takes s3:AbortMultipartUpload to stop the command that wrote there before."
            ) from error

    def upload(self, path: Path, key: str) -> None:
        with aws_errors(self.locate(key)), path.open("rb") as file:
            self.client.upload_fileobj(file, self.bucket, self.prefix + key)

    def upload_new(self, path: Path, key: str) -> None:
        size = path.stat().st_size
        try:
            with aws_errors(self.locate(key)), path.open("rb") as file:
                chunks = iter(partial(file.read, max(PART_BYTES, size // MOST_PARTS)), b"")
                self._put_stream(key, chunks, IfNoneMatch="*")
        except Conflict:  # a retry loses to its own first attempt, if the reply to that was lost
            if not self.exists(key) or self.entry(key).size != size:
                raise

    def download(self, key: str, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        with aws_errors(self.locate(key)):
            try:
                self.client.download_file(self.bucket, self.prefix + key, str(path))
            except ClientError:
                self.exists(key)  # raises the cause, which download_file's HEAD request could not tell
                raise

    def exists(self, key: str) -> bool:
        # Not HEAD: its reply has no body, so it cannot tell a missing key from a missing bucket.
        try:
            self.read_range(key, 0, 1)
        except NotFound:
            return False
        except CorruptData:
            pass  # an empty object
        return True

    def entry(self, key: str) -> Entry:
        if not self.exists(key):
            raise NotFound(f"{self.locate(key)} does not exist.")
        with aws_errors(self.locate(key)):
            reply = self.client.head_object(Bucket=self.bucket, Key=self.prefix + key)
        return Entry(key, reply["ContentLength"], reply["ETag"], reply["LastModified"].timestamp())

    def entries(self) -> Iterator[Entry]:
        """A directory bucket lists in no order, so all its keys are held in memory to be sorted."""
        return iter(sorted(self._list(), key=lambda entry: entry.key)) if self._is_directory else self._list()

    def folders(self) -> list[str]:
        with aws_errors(self.uri):
            paginator = self.client.get_paginator("list_objects_v2")
            pages = paginator.paginate(Bucket=self.bucket, Prefix=self.prefix, Delimiter="/")
            found = (item["Prefix"] for page in pages for item in page.get("CommonPrefixes", []))
            names = sorted(name.removeprefix(self.prefix).removesuffix("/") for name in found)
        return [name for name in names if not self._is_directory or next(self.child(name)._list(), None)]

    def delete(self, key: str) -> None:
        with aws_errors(self.locate(key)):
            self.client.delete_object(Bucket=self.bucket, Key=self.prefix + key)

    @property
    def _is_directory(self) -> bool:
        """A directory bucket lists in no order, and shows the prefixes of unfinished uploads."""
        return self.bucket.endswith(("--x-s3", "--xa-s3"))

    def _list(self) -> Iterator[Entry]:
        with aws_errors(self.uri):
            paginator = self.client.get_paginator("list_objects_v2")
            for page in paginator.paginate(Bucket=self.bucket, Prefix=self.prefix):
                for item in page.get("Contents", []):
                    key = item["Key"].removeprefix(self.prefix)
                    yield Entry(key, item["Size"], item["ETag"], item["LastModified"].timestamp())

    def _put_stream(self, key: str, chunks: Iterable[bytes], **condition: Any) -> None:
        """boto3's own transfer manager would pull the stream from one of its threads, and hold ten parts."""
        parts = _parts(chunks)
        first = next(parts)
        if len(first) < PART_BYTES:
            self.client.put_object(Bucket=self.bucket, Key=self.prefix + key, Body=first, **condition)
            return
        with self._multipart(key, **condition) as upload:
            upload.send(chain([first], parts))

    @contextmanager
    def _multipart(self, key: str, **condition: Any) -> Iterator[Upload]:
        """Aborted if the body raises."""
        client = self.client
        target: dict[str, Any] = {"Bucket": self.bucket, "Key": self.prefix + key}
        target["UploadId"] = client.create_multipart_upload(**target, ChecksumAlgorithm="CRC32")["UploadId"]

        def send_part(number: int, body: bytes) -> "CompletedPartTypeDef":
            reply = client.upload_part(**target, PartNumber=number, Body=body, ChecksumAlgorithm="CRC32")
            part: CompletedPartTypeDef = {"PartNumber": number, "ETag": reply["ETag"]}
            if "ChecksumCRC32" in reply:  # S3 wants it back; some compatible servers send none
                part["ChecksumCRC32"] = reply["ChecksumCRC32"]
            return part

        def send(chunks: Iterable[bytes]) -> None:
            sent: list[Future[CompletedPartTypeDef]] = []
            with ThreadPoolExecutor(_PARTS_IN_FLIGHT) as pool:
                for number, body in enumerate(_parts(chunks), 1):
                    sent.append(pool.submit(send_part, number, body))
                    if number >= _PARTS_IN_FLIGHT:
                        sent[-_PARTS_IN_FLIGHT].result()
            parts = [each.result() for each in sent]
            client.complete_multipart_upload(**target, MultipartUpload={"Parts": parts}, **condition)

        try:
            yield Upload(target["UploadId"], send)
        except BaseException:
            with suppress(BotoCoreError, ClientError):
                client.abort_multipart_upload(**target)
            raise

    def _holds(self, key: str, data: bytes) -> bool:
        try:
            return self.read(key) == data
        except NotFound:
            return False

    def _get(self, key: str, **options: Any) -> tuple[bytes, str]:
        """boto3 retries a request until its headers arrive, but not a body that breaks off after them."""
        attempts_left = _BODY_ATTEMPTS
        with aws_errors(self.locate(key)):
            while True:
                reply = self.client.get_object(Bucket=self.bucket, Key=self.prefix + key, **options)
                try:
                    return reply["Body"].read(), reply["ETag"]
                except BotoCoreError:
                    attempts_left -= 1
                    if not attempts_left:
                        raise


def _parts(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """At least one, which may be empty."""
    held: list[bytes] = []
    size, none_yet = 0, True
    for chunk in chunks:
        held.append(chunk)
        size += len(chunk)
        if size >= PART_BYTES:
            yield b"".join(held)
            held, size, none_yet = [], 0, False
    if size or none_yet:
        yield b"".join(held)
