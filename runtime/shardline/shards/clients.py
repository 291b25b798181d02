"""The ways to read a range of an object: the Amazon S3 Connector, a Mountpoint path, and boto3."""

import logging
import os
import threading
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import boto3
from botocore.config import Config
from botocore.exceptions import ClientError

from shardline.contract import env
from shardline.errors import CorruptData, ShardlineError
from shardline.storage import LocalStore, Location, S3Store, Store, open_store
from shardline.storage.failures import explained

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client

log = logging.getLogger(__name__)

CLIENTS = ("connector", "boto3", "mount")
STALL_SECONDS = 10.0

_Span: TypeAlias = tuple[int, int] | None  # start and stop, or the whole object


_connector_pids: set[int] = set()  # this process and its ancestors, if they started a connector


def _join_connector_threads() -> None:
    """As the connector does for its own clients, for the sake of children that use it themselves."""
    if os.getpid() in _connector_pids:
        from s3torchconnectorclient._mountpoint_s3_client import join_all_managed_threads

        with suppress(Exception):  # a client is still in use
            join_all_managed_threads(0.2)


os.register_at_fork(before=_join_connector_threads)


def choose_client(name: str | None) -> str:
    chosen = (name or os.environ.get(env.CLIENT) or CLIENTS[0]).lower()
    if chosen not in CLIENTS:
        raise ShardlineError(f"There is no client {chosen!r}. Choose from {', '.join(CLIENTS)}.")
    return chosen


def mounted(location: Location) -> Store:
    """The path at which Mountpoint shows an S3 location. A path is returned as it is."""
    store = open_store(location)
    if not isinstance(store, S3Store):
        return store
    source, mount = os.environ.get(env.DATASETS), os.environ.get(env.DATASETS_MOUNT)
    if not source or not mount:
        raise ShardlineError(
            f"No mount is known for {store.uri}. Give its mounted path, "
            f"or set {env.DATASETS} and {env.DATASETS_MOUNT}."
        )
    root = open_store(source).uri
    if not f"{store.uri}/".startswith(f"{root}/"):
        raise ShardlineError(f"{store.uri} is outside {root}, which is what is mounted. Use another client.")
    return LocalStore(Path(mount + store.uri.removeprefix(root)))


class Client:
    """One attempt at a time: a failure worth repeating raises Retryable. Connections open on first use."""

    def __init__(self, name: str, connections: int) -> None:
        # The connector's native runtime crashes in a child forked after it started.
        self._name = "boto3" if name == "connector" and _connector_pids - {os.getpid()} else name
        self._connections = connections
        self._lock = threading.Lock()
        self._boto3: S3Client | None = None
        self._connectors: dict[str, Any] = {}
        self._warned = False

    def read(self, store: Store, key: str) -> bytes:
        """A small object, whole."""
        store = mounted(store) if self._name == "mount" else store
        return self._read_s3(store, key, None) if isinstance(store, S3Store) else store.read(key)

    def read_range(self, store: Store, key: str, start: int, length: int) -> bytes:
        store = mounted(store) if self._name == "mount" else store
        if not isinstance(store, S3Store):
            return store.read_range(key, start, length)
        data = self._read_s3(store, key, (start, start + length))
        if len(data) != length:
            raise CorruptData(f"{store.locate(key)} ends before byte {start + length}.")
        return data

    def close(self) -> None:
        """Ends the connector's native threads too, which a fork must not find running."""
        self._connectors.clear()
        if self._boto3:
            self._boto3.close()

    def _read_s3(self, store: S3Store, key: str, span: _Span) -> bytes:
        return (self._read_connector if self._name == "connector" else self._read_boto3)(store, key, span)

    def _read_boto3(self, store: S3Store, key: str, span: _Span) -> bytes:
        part: dict[str, Any] = {"Range": f"bytes={span[0]}-{span[1] - 1}"} if span else {}
        with explained(store.locate(key)):
            reply = self._s3().get_object(Bucket=store.bucket, Key=store.prefix + key, **part)
            return reply["Body"].read()

    def _read_connector(self, store: S3Store, key: str, span: _Span) -> bytes:
        """The connector can neither time out nor say what kind of error it met. boto3 takes such a read."""
        from s3torchconnectorclient import S3Exception

        result: Future[bytes] = Future()
        connector = self._connector(store)

        def request() -> None:
            try:
                parts = connector.get_object(store.bucket, store.prefix + key, *(span or ()))
                result.set_result(b"".join(parts))
            except Exception as error:
                result.set_exception(error)

        threading.Thread(target=request, name="shardline-request", daemon=True).start()
        try:
            return result.result(STALL_SECONDS)
        except (S3Exception, TimeoutError) as error:
            reason = str(error) or "no reply in time"
        data = self._read_boto3(store, key, span)
        if not self._warned:
            self._warned = True
            log.warning("The S3 Connector failed on %s (%s); boto3 read it.", store.locate(key), reason)
        return data

    def _s3(self) -> "S3Client":
        with self._lock:
            if self._boto3 is None:
                config = Config(
                    retries={"mode": "standard", "total_max_attempts": 2},  # to renew a token
                    connect_timeout=STALL_SECONDS,
                    read_timeout=STALL_SECONDS,
                    max_pool_connections=self._connections,
                )
                self._boto3 = boto3.Session().client("s3", config=config)
            return self._boto3

    def _connector(self, store: S3Store) -> Any:
        from s3torchconnectorclient._mountpoint_s3_client import MountpointS3Client

        with self._lock:
            if store.bucket not in self._connectors:
                _connector_pids.add(os.getpid())
                endpoint = store.client.meta.endpoint_url
                custom = ".amazonaws.com" not in endpoint or ".vpce." in endpoint
                self._connectors[store.bucket] = MountpointS3Client(
                    region=store.client.meta.region_name if custom else bucket_region(store),
                    endpoint=endpoint if custom else None,
                    force_path_style=custom,
                    profile=None if "AWS_ACCESS_KEY_ID" in os.environ else os.environ.get("AWS_PROFILE"),
                    user_agent_prefix="shardline",
                    max_attempts=3,
                )
            return self._connectors[store.bucket]


def bucket_region(store: S3Store) -> str:
    """The connector follows no redirect. S3 names a bucket's region even to a caller who may not list it."""
    with explained(store.uri):
        try:
            reply = store.client.head_bucket(Bucket=store.bucket)["ResponseMetadata"]
        except ClientError as error:
            reply = error.response["ResponseMetadata"]  # type: ignore[assignment]
    return reply["HTTPHeaders"].get("x-amz-bucket-region", store.client.meta.region_name)
