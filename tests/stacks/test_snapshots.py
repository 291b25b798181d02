"""Shows every change to a template in review. `UPDATE_SNAPSHOTS=1 pytest tests/stacks` accepts one.

The default mode is kept whole, and each other mode as what it changes in the default.
"""

import difflib
import json
import os
import re
from pathlib import Path

import yaml

SNAPSHOTS = Path(__file__).parent / "snapshots"


class Dumper(yaml.SafeDumper):
    """Writes scripts as blocks, so that a changed line is one line of the diff."""

    def represent_scalar(self, tag, value, style=None):
        return super().represent_scalar(tag, value, "|" if "\n" in value else style)


def masked(stack):
    """Without what says nothing about the infrastructure: asset hashes, and the project's own name."""
    text = re.sub(r"[0-9a-f]{64}", "ASSET_HASH", json.dumps(stack.raw))
    text = re.sub(r"(?<=_server-)[0-9a-f]{10}", "ASSET_HASH", text)  # a baked server is named for its bundle
    return json.loads(text.replace(stack.name.rpartition("-")[0], "shardline"), object_hook=joined)


def joined(value):
    """Text that is built from pieces, as one text with each reference in its place."""
    match value:
        case {"Fn::Join": ["", list(parts)]}:
            return "".join(part if isinstance(part, str) else f"<{json.dumps(part)}>" for part in parts)
        case {"Fn::Base64": str(text)}:
            return f"<base64>\n{text}\n</base64>"
    return value


def changes(before, after):
    if isinstance(before, str) and isinstance(after, str) and "\n" in before:
        lines = list(difflib.unified_diff(before.splitlines(), after.splitlines(), n=0))[2:]
        return "\n".join(line for line in lines if not line.startswith("@@"))
    if isinstance(before, list) and isinstance(after, list) and len(before) == len(after):
        before, after = dict(enumerate(before)), dict(enumerate(after))
    if not (isinstance(before, dict) and isinstance(after, dict)):
        return after
    changed = {key: changes(before.get(key), each) for key, each in after.items() if before.get(key) != each}
    return {key: "(removed)" for key in before if key not in after} | changed


def test_the_templates_are_as_reviewed(app, mode, default):
    if mode == "default":
        snapshots = {f"default.{part}": masked(stack) for part, stack in app.stacks.items()}
    else:
        snapshots = {
            mode: {
                part: changes(masked(default.stacks[part]), masked(stack))
                for part, stack in app.stacks.items()
            }
        }
    for name, snapshot in snapshots.items():
        path = SNAPSHOTS / f"{name}.yaml"
        text = yaml.dump(snapshot, Dumper=Dumper, width=200, default_flow_style=None)
        if os.environ.get("UPDATE_SNAPSHOTS"):
            path.write_text(text)
        assert text.splitlines() == path.read_text().splitlines(), __doc__
