"""Exported models: immutable versions, their cards, and the pointer to the version that serves.

    MODELS/NAME/promoted.json
    MODELS/NAME/VERSION/{claim, model.xml, model.bin, reference.npz, card.json}

Nothing here imports torch or OpenVINO.
"""

from shardline.models.card import Accuracy, Card, Cpu, Description, Evaluation, TensorSpec, this_cpu
from shardline.models.pointer import Canary, Pointer, promote, promoted_models, read_pointer, rollback
from shardline.models.reference import replay, write_reference
from shardline.models.versions import fetch, list_models, list_versions, publish, read_card

__all__ = [
    "Accuracy",
    "Canary",
    "Card",
    "Cpu",
    "Description",
    "Evaluation",
    "Pointer",
    "TensorSpec",
    "fetch",
    "list_models",
    "list_versions",
    "promote",
    "promoted_models",
    "publish",
    "read_card",
    "read_pointer",
    "replay",
    "rollback",
    "this_cpu",
    "write_reference",
]
