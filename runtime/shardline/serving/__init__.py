"""The inference server and its client. Nothing here imports torch, and `client` needs no extra."""

import os

os.environ.setdefault("OPENVINO_TELEMETRY_OPTOUT", "1")  # read when OpenVINO is imported
