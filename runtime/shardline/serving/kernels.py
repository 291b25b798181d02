"""What a compiled model really runs. An INT8 graph can fall back to float kernels without a word."""

from dataclasses import dataclass

import openvino as ov

_HEAVY_LAYERS = {"Convolution", "Deconvolution", "FullyConnected", "MatMul"}


@dataclass(frozen=True)
class Kernels:
    layers: int  # convolutions and matrix products
    int8_layers: int
    names: tuple[str, ...]  # oneDNN's, which name the instruction set


def kernels_of(compiled: ov.CompiledModel) -> Kernels:
    """Call it after an inference: with dynamic shapes, kernels are chosen at the first."""
    described = (operation.get_rt_info() for operation in compiled.get_runtime_model().get_ops())
    heavy = [info for info in described if info["layerType"].astype(str) in _HEAVY_LAYERS]
    return Kernels(
        layers=len(heavy),
        int8_layers=sum(info["runtimePrecision"].astype(str).lower() in {"i8", "u8"} for info in heavy),
        names=tuple(sorted({info["primitiveType"].astype(str) for info in heavy})),
    )
