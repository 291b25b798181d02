"""A folder that stands in for a booted instance's disks."""

from collections.abc import Collection, Mapping
from pathlib import Path

from shardline.contract import env, node
from shardline.errors import ShardlineError
from shardline.tools.rehearsal.account import JOB_NODE, Account

_KNOWN = {value for name, value in vars(env).items() if name.isupper()}


class Node:
    def __init__(self, account: Account, name: str) -> None:
        self._account = account
        self.root = account.folder / "nodes" / name
        state = self.path(node.STATE_DIR)
        state.mkdir(parents=True, exist_ok=True)
        (state / node.BOOT_STATUS).write_text(f"{node.BOOT_OK}\n")
        (state / node.BOOT_LOG).write_text("A stand-in node: no boot script ran.\n")
        for share in (node.LOADER_CACHE, node.WORK_DIR):
            self.path(share).mkdir(parents=True, exist_ok=True)

    def path(self, on_host: str) -> Path:
        return self.root / on_host.lstrip("/")

    def mount(self, uri: str, on_host: str, caller: str = JOB_NODE) -> None:
        """Stands in for Mountpoint: a copy of what the prefix holds now."""
        self._account.download(uri, self.path(on_host), caller)


def check_names(source: str, variables: Mapping[str, str], required: Collection[str]) -> None:
    """Many variables have defaults, so a misspelt one would otherwise pass unnoticed."""
    if unknown := sorted(name for name in variables if name.startswith("SHARDLINE_") and name not in _KNOWN):
        raise ShardlineError(f"{source} sets {', '.join(unknown)}, which the runtime does not read.")
    if missing := sorted(set(required) - set(variables)):
        raise ShardlineError(f"{source} does not set {', '.join(missing)}, which the runtime reads.")
