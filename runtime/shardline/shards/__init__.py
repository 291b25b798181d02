"""Datasets: WebDataset tars with an index and checksums beside them."""

from shardline.shards.adoption import adopt
from shardline.shards.dataset import Dataset, open_dataset
from shardline.shards.index import ShardIndex
from shardline.shards.manifest import Shard
from shardline.shards.packing.packer import pack
from shardline.shards.sample import NO_LABEL, Sample
from shardline.shards.verification import verify
from shardline.shards.writing import write_dataset

__all__ = [
    "NO_LABEL",
    "Dataset",
    "Sample",
    "Shard",
    "ShardIndex",
    "adopt",
    "open_dataset",
    "pack",
    "verify",
    "write_dataset",
]
