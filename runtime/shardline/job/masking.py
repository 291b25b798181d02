"""Keeps the values of a job's secrets out of its log and its result."""

from collections.abc import Mapping

from shardline.contract import env

MASK = b"***"


def secrets_in(environ: Mapping[str, str]) -> list[bytes]:
    """The longest first, since one may hold another."""
    values = (environ.get(name, "").strip() for name in environ.get(env.SECRETS, "").split(","))
    return sorted(
        {value.encode(errors="surrogateescape") for value in values if value}, key=len, reverse=True
    )


class Masker:
    """For one stream. It holds back only an end that could be the start of a secret."""

    def __init__(self, secrets: list[bytes]) -> None:
        self._secrets = secrets
        self._held = b""

    def feed(self, chunk: bytes) -> bytes:
        """What may be shown now. An empty chunk ends the stream."""
        text = self._held + chunk
        cut = len(text)
        for secret in self._secrets if chunk else ():
            starts = range(max(0, len(text) - len(secret) + 1), cut)
            cut = next((start for start in starts if secret.startswith(text[start:])), cut)
        # Never in the middle of a whole secret, whose end may look like the start of one.
        while inside := [
            found
            for secret in self._secrets
            if 0 <= (found := text.find(secret, max(0, cut - len(secret) + 1))) < cut
        ]:
            cut = min(inside)
        text, self._held = text[:cut], text[cut:]
        for secret in self._secrets:
            text = text.replace(secret, MASK)
        return text
