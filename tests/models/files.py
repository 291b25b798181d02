"""Versions whose weights are any bytes, for tests of storage alone."""

import tempfile
from pathlib import Path

from shardline.models import Description, publish


def publish_bytes(models, weights=b"weights", *, name="net", **description):
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "model.bin").write_bytes(weights)
        fields = Description(source="test", precision="int8", inputs=(), outputs=(), **description)
        return publish(models, name, Path(folder), fields)
