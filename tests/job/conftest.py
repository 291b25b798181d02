import pytest

from tests.job.nodes import Cluster


@pytest.fixture
def cluster(tmp_path, bucket):
    return Cluster(tmp_path, bucket)
