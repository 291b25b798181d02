"""The command of every job definition."""

from shardline.contract import env, node

# The image has boto3 but no AWS CLI. The bundle is a zip application that installs and starts itself.
_BOOTSTRAP = f"""\
import os, sys, tempfile, boto3
uri, work = os.environ["{env.BUNDLE}"], os.environ["{env.WORK_DIR}"]
try:
    os.makedirs(work, exist_ok=True)
    handle, path = tempfile.mkstemp(".pyz", dir=work)
    boto3.client("s3").download_file(*uri.removeprefix("s3://").split("/", 1), path)
except Exception as error:
    print("error: cannot fetch the runtime from", uri, "to", work + ":", error, file=sys.stderr)
    sys.exit({node.RETRY_EXIT_CODE})
os.execv(sys.executable, [sys.executable, path, "job"])
"""


def job_command() -> list[str]:
    """Fetches the runtime bundle, installs it beside the image's packages and becomes `shardline job`."""
    return ["python", "-c", _BOOTSTRAP]
