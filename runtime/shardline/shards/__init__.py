"""Datasets: WebDataset tars with an index and checksums beside them."""

from shardline.shards.dataset import Dataset, open_dataset
from shardline.shards.index import ShardIndex
from shardline.shards.manifest import Shard
from shardline.shards.sample import NO_LABEL, Sample

__all__ = ["NO_LABEL", "Dataset", "Sample", "Shard", "ShardIndex", "open_dataset"]
