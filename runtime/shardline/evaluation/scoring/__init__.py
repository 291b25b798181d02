"""Offline inference: a row for each file of a folder, an S3 prefix or a dataset, or each row of a table."""

from shardline.evaluation.scoring.array import score_part
from shardline.evaluation.scoring.scorer import Scored, score

__all__ = ["Scored", "score", "score_part"]
