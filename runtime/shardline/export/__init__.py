"""From PyTorch to a published OpenVINO version: convert, quantize, score, and refuse what lost too much."""

import os

# OpenVINO and NNCF report their use to Intel on import, unless these are set first.
os.environ.setdefault("OPENVINO_TELEMETRY_OPTOUT", "1")
os.environ.setdefault("NNCF_CI", "1")
