"""The rights, and the ways through security groups, that one set of templates has and another lacks."""

import json
from collections.abc import Iterator
from fnmatch import fnmatchcase
from itertools import product
from typing import Any, NamedTuple

from shardline.tools.review.assembly import Assembly, listed
from shardline.tools.review.reach import admitted
from shardline.tools.review.roles import conditions_in_words, statements


class _Right(NamedTuple):
    holder: str
    effect: str
    action: str
    on: str
    condition: str

    def covers(self, other: "_Right") -> bool:
        return (
            self[:2] == other[:2]
            and _matches(other.action.lower(), self.action.lower())
            and _matches(other.on, self.on)
            and self.condition in ("", other.condition)
        )


def widened(old: Assembly, new: Assembly) -> list[tuple[str, str]]:
    before, after = list(_rights(old)), list(_rights(new))
    names = {resource.name for resource in new.resources}
    gained = (it for it in after if it.effect == "Allow" and not any(had.covers(it) for had in before))
    lifted = (
        it
        for it in before
        if it.effect == "Deny" and it.holder in names and not any(has.covers(it) for has in after)
    )
    actions: dict[_Right, list[str]] = {}
    for right in (*gained, *lifted):
        actions.setdefault(right._replace(action=""), []).append(right.action)
    found = []
    for right, some in actions.items():
        verb = "Allows" if right.effect == "Allow" else "No longer denies"
        words = [verb, ", ".join(dict.fromkeys(some)), right.on and f"on {right.on}"]
        found.append(
            (right.holder, " ".join(filter(None, [*words, right.condition and f"when {right.condition}"])))
        )
    known = {rule[:3] for rule in admitted(old)}
    return found + [
        (peer, f"Reaches {to}, on {ports}")
        for peer, to, ports, _ in admitted(new)
        if (peer, to, ports) not in known
    ]


def _rights(assembly: Assembly) -> Iterator[_Right]:
    for it in assembly.resources:
        rules = [
            rule
            for name in ("PolicyDocument", "KeyPolicy", "AssumeRolePolicyDocument")
            if it.type != "IAM::Policy" or not assembly.referred(it.properties.get("Roles"), "IAM::Role")
            for rule in listed(it.properties.get(name, {}).get("Statement"))
        ]
        if it.type == "IAM::Role":
            rules += statements(assembly, it)
            for arn in it.properties.get("ManagedPolicyArns", []):
                yield _Right(it.name, "Allow", f"all of {arn}", "", "")
            if boundary := it.properties.get("PermissionsBoundary"):
                yield _Right(it.name, "Deny", f"what is outside {boundary}", "", "")
        for rule in rules:
            who = (
                f"the principal is {json.dumps(rule['Principal'], ensure_ascii=False)}"
                if "Principal" in rule
                else ""
            )
            condition = " and ".join(filter(None, [who, *conditions_in_words(rule)]))
            for action, resource in product(_named(rule, "Action"), _named(rule, "Resource") or [""]):
                yield _Right(it.name, rule["Effect"], action, resource, condition)


def _named(rule: dict[str, Any], key: str) -> list[str]:
    if f"Not{key}" in rule:
        return [f"all except {', '.join(map(str, listed(rule[f'Not{key}'])))}"]
    return [str(item) for item in listed(rule.get(key))]


def _matches(value: str, pattern: str) -> bool:
    return fnmatchcase(value, pattern.replace("[", "[[]"))
