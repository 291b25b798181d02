"""Moves a checkpoint's files: through the Amazon S3 Connector for S3, and plainly for a folder."""

import logging
import os
from functools import cached_property
from typing import Any

from shardline.storage import S3Store, Store

log = logging.getLogger(__name__)


class Transfer:
    """The connector's errors do not say whose fault they are, so boto3 repeats a request that fails."""

    def __init__(self, store: Store) -> None:
        self.store = store

    def write(self, key: str, data: bytes) -> None:
        if isinstance(self.store, S3Store):
            from s3torchconnectorclient import S3Exception

            try:
                with self._connector.writer(self.store.locate(key)) as stream:
                    stream.write(data)
                return
            except S3Exception as error:
                log.warning("The S3 Connector could not write %s (%s); trying boto3.", key, error)
        self.store.write(key, data)

    def read(self, key: str) -> bytes:
        if isinstance(self.store, S3Store):
            from s3torchconnectorclient import S3Exception

            try:
                with self._connector.reader(self.store.locate(key)) as stream:
                    return bytes(stream.read())
            except S3Exception as error:
                log.warning("The S3 Connector could not read %s (%s); trying boto3.", key, error)
        return self.store.read(key)

    @cached_property
    def _connector(self) -> Any:
        from s3torchconnector import S3Checkpoint, S3ClientConfig

        assert isinstance(self.store, S3Store)
        meta = self.store.client.meta
        custom = ".amazonaws.com" not in meta.endpoint_url or ".vpce." in meta.endpoint_url
        profile = None if "AWS_ACCESS_KEY_ID" in os.environ else os.environ.get("AWS_PROFILE")
        return S3Checkpoint(
            meta.region_name if custom else self.store.region(),
            meta.endpoint_url if custom else None,
            S3ClientConfig(force_path_style=custom, profile=profile, max_attempts=3),
        )
