"""What export promises of the OpenVINO IR, and how everyone must compile it.

The IR's inputs and outputs have the names, order, types and shapes in the card. An image model has one
input, PIXELS: uint8, batch x height x width x RGB, as `shardline.images.prepare` gives it. Normalisation
is in the graph. Its one output is LOGITS: float32, batch x classes.
"""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, TypeAlias

from numpy.typing import NDArray

GRAPH_FILE = "model.xml"
WEIGHTS_FILE = "model.bin"

PIXELS = "pixels"
LOGITS = "logits"

# Left alone, OpenVINO runs float layers in bf16 where the CPU has it, and the answers change with the host.
COMPILE_OPTIONS: Mapping[str, str] = MappingProxyType({"INFERENCE_PRECISION_HINT": "f32"})

# The Open Inference Protocol's name for each numpy type.
DATATYPES: Mapping[str, str] = MappingProxyType(
    {
        "bool": "BOOL",
        "uint8": "UINT8",
        "uint16": "UINT16",
        "uint32": "UINT32",
        "uint64": "UINT64",
        "int8": "INT8",
        "int16": "INT16",
        "int32": "INT32",
        "int64": "INT64",
        "float16": "FP16",
        "float32": "FP32",
        "float64": "FP64",
    }
)

Tensors: TypeAlias = Mapping[str, NDArray[Any]]
