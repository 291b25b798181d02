import time
import uuid
from datetime import UTC, datetime, timedelta

import boto3
import pytest

from shardline.contract import env
from shardline.contract.metrics import INFERENCE_ERRORS, INFERENCE_LATENCY
from shardline.telemetry import Metrics


@pytest.fixture
def namespace(aws, monkeypatch):
    name = f"Shardline/{uuid.uuid4().hex}"
    monkeypatch.setenv(env.METRICS_NAMESPACE, name)
    return name


def statistics(namespace, metric):
    """The count, sum and maximum that CloudWatch holds, in the metric's own unit."""
    now = datetime.now(UTC)
    points = boto3.client("cloudwatch").get_metric_statistics(
        Namespace=namespace,
        MetricName=metric.name,
        Unit=metric.unit,
        StartTime=now - timedelta(hours=1),
        EndTime=now + timedelta(hours=1),
        Period=7200,
        Statistics=["SampleCount", "Sum", "Maximum"],
    )["Datapoints"]
    return next(((point["SampleCount"], point["Sum"], point["Maximum"]) for point in points), None)


def test_values_are_sent_on_closing_to_three_digits(namespace):
    with Metrics() as metrics:
        for value in (12.34, 12.26, 1234):
            metrics.record(INFERENCE_LATENCY, value)
        metrics.record(INFERENCE_ERRORS, 0)
    assert statistics(namespace, INFERENCE_LATENCY) == pytest.approx((3, 12.3 + 12.3 + 1230, 1230))
    assert statistics(namespace, INFERENCE_ERRORS) == (1, 0, 0)


def test_values_are_sent_while_running_and_only_once(namespace):
    with Metrics(period_seconds=0.05) as metrics:
        metrics.record(INFERENCE_ERRORS, 2)
        deadline = time.monotonic() + 120
        while not statistics(namespace, INFERENCE_ERRORS):
            assert time.monotonic() < deadline
            time.sleep(0.05)
    assert statistics(namespace, INFERENCE_ERRORS) == (1, 2, 2)


@pytest.fixture
def sent(monkeypatch):
    """The data of each request, as boto3 is given it."""
    seen, session = [], boto3.Session()
    session.events.register(
        "provide-client-params.cloudwatch.PutMetricData",
        lambda params, **_: seen.append(params["MetricData"]),
    )
    monkeypatch.setattr(boto3, "Session", lambda: session)
    return seen


def test_no_datum_has_more_values_than_cloudwatch_takes(namespace, sent):
    with Metrics() as metrics:
        for value in range(400):
            metrics.record(INFERENCE_LATENCY, value)
    assert [len(datum["Values"]) for datum in sent[0]] == [150, 150, 100]
    assert statistics(namespace, INFERENCE_LATENCY) == (400, sum(range(400)), 399)


def test_a_value_that_cloudwatch_refuses_does_not_lose_the_others(namespace, sent):
    with Metrics() as metrics:
        for value in (float("nan"), float("inf"), 5):
            metrics.record(INFERENCE_LATENCY, value)
    assert [datum["Values"] for datum in sent[0]] == [[5]]


def test_outside_a_deployment_nothing_is_sent(aws, sent):
    with Metrics() as metrics:
        metrics.record(INFERENCE_LATENCY, 1)
    assert sent == []


def test_a_failure_to_send_is_only_logged(monkeypatch, caplog):
    monkeypatch.setenv(env.METRICS_NAMESPACE, "Shardline/unreachable")
    with Metrics() as metrics:
        metrics.record(INFERENCE_LATENCY, 1)
    assert "Metrics were not sent" in caplog.text
