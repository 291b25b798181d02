"""Cuts a text file into token shards for language_model.py. A token is a byte.

python tokenize_text.py book.txt TOKENS
"""

import sys
from pathlib import Path

from shardline.shards import Sample, write_dataset

WINDOW = 65  # the model's context, and the token that follows it
NO_LABEL = -1


def main(source: str, dataset: str) -> None:
    text = Path(source).read_bytes()
    starts = range(0, len(text) - WINDOW + 1, WINDOW)
    held_out = len(starts) * 9 // 10  # the end of the text, so that no sentence is in both splits
    splits = {
        name: (Sample(f"{start:012d}", NO_LABEL, {"tokens": text[start : start + WINDOW]}) for start in part)
        for name, part in {"train": starts[:held_out], "val": starts[held_out:]}.items()
    }
    print(write_dataset(dataset, splits).splits)


if __name__ == "__main__":
    main(*sys.argv[1:])
