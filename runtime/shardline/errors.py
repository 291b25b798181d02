"""Failures that the user can act on. The command line prints each as one line, with no traceback."""

import os


class ShardlineError(Exception):
    """The message names the value at fault and, where there is one, the fix."""

    exit_code = 1


class NotFound(ShardlineError):
    """An object is absent from a place that could be read. A missing bucket is never this."""


class Conflict(ShardlineError):
    """A conditional write lost to another writer."""


class AccessError(ShardlineError):
    """Credentials, permissions or the bucket name are wrong. Retrying will not help."""


class CorruptData(ShardlineError):
    """Stored bytes are not the ones that were written."""


class Retryable(ShardlineError):
    """The same command may succeed later or on another node. The job queue retries this exit code."""

    exit_code = os.EX_TEMPFAIL
