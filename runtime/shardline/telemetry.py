"""The dashboard's metrics, sent to the user's own CloudWatch."""

import logging
import math
import os
import threading
from collections import Counter
from typing import TYPE_CHECKING, Self

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from shardline.contract import env
from shardline.contract.metrics import Metric

if TYPE_CHECKING:
    from mypy_boto3_cloudwatch import CloudWatchClient
    from mypy_boto3_cloudwatch.type_defs import MetricDatumTypeDef

log = logging.getLogger(__name__)

_VALUES_PER_DATUM = 150  # CloudWatch's limit
_CONFIG = Config(connect_timeout=5, read_timeout=5, retries={"mode": "standard", "max_attempts": 1})


class Metrics:
    """Collects values and sends them from a thread. Outside a deployment it does nothing.

    Values go as a histogram of three significant digits, so that percentiles work and memory is bounded.
    A failure to send is logged and never stops the work being measured.
    """

    def __init__(self, period_seconds: float = 60) -> None:
        self._namespace = os.environ.get(env.METRICS_NAMESPACE, "")
        self._period_seconds = period_seconds
        self._pending: dict[Metric, Counter[float]] = {}
        self._lock = threading.Lock()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, name="metrics", daemon=True)

    def __enter__(self) -> Self:
        if self._namespace:
            self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        if self._thread.is_alive():
            self._thread.join()

    def record(self, metric: Metric, value: float) -> None:
        if self._namespace and math.isfinite(value):  # one NaN would make CloudWatch refuse them all
            with self._lock:
                self._pending.setdefault(metric, Counter())[float(f"{value:.3g}")] += 1

    def _run(self) -> None:
        client: CloudWatchClient | None = None
        last = False
        while not last:
            last = self._closing.wait(self._period_seconds)
            if data := self._take():
                try:
                    client = client or boto3.Session().client("cloudwatch", config=_CONFIG)
                    client.put_metric_data(Namespace=self._namespace, MetricData=data)
                except (BotoCoreError, ClientError) as error:
                    log.warning("Metrics were not sent: %s", error)

    def _take(self) -> "list[MetricDatumTypeDef]":
        with self._lock:
            pending, self._pending = self._pending, {}
        data: list[MetricDatumTypeDef] = []
        for metric, counts in pending.items():
            seen = list(counts)
            for start in range(0, len(seen), _VALUES_PER_DATUM):
                values = seen[start : start + _VALUES_PER_DATUM]
                data.append(
                    {
                        "MetricName": metric.name,
                        "Unit": metric.unit,
                        "Values": values,
                        "Counts": [counts[value] for value in values],
                    }
                )
                if metric.dimensions:
                    data[-1]["Dimensions"] = [
                        {"Name": key, "Value": value} for key, value in metric.dimensions
                    ]
        return data
