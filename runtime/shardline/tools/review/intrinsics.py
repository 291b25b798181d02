"""CloudFormation's functions. What only a deploy can know becomes a placeholder that names its source."""

import base64
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

_OPEN, _CLOSE = "\N{MATHEMATICAL LEFT ANGLE BRACKET}", "\N{MATHEMATICAL RIGHT ANGLE BRACKET}"
_PSEUDO = {"AWS::NoValue": None, "AWS::Partition": "aws", "AWS::URLSuffix": "amazonaws.com"}


def placeholder(name: str) -> str:
    return f"{_OPEN}{name}{_CLOSE}"


def is_known(value: object) -> bool:
    return _OPEN not in str(value)


def plain(value: object) -> str:
    """A value that is one reference, as the name of what it refers to."""
    whole = re.fullmatch(rf"{_OPEN}([^{_CLOSE}]*){_CLOSE}(\.\w+)?", str(value))
    return whole[1] if whole else str(value)


@dataclass(frozen=True)
class Template:
    stack: str
    body: dict[str, Any]
    values: dict[str, Any]  # of parameters
    siblings: list["Template"]
    names: Mapping[tuple[str, str], str] = field(default_factory=dict)  # by stack and logical id; they win

    def name_of(self, logical_id: str) -> str:
        if name := self.names.get((self.stack, logical_id)):
            return name
        metadata = self.body.get("Resources", {}).get(logical_id, {}).get("Metadata", {})
        return str(metadata.get("aws:cdk:path", f"{self.stack}/{logical_id}")).removesuffix("/Resource")

    def resolve(self, value: Any) -> Any:
        if isinstance(value, list):
            return [item for item in map(self.resolve, value) if item is not None]
        if not isinstance(value, dict):
            return value
        if len(value) == 1 and (function := next(iter(value))).startswith(("Fn::", "Ref")):
            return self._call(
                function, self.resolve(value[function]) if function != "Fn::If" else value[function]
            )
        return {key: resolved for key, item in value.items() if (resolved := self.resolve(item)) is not None}

    def holds(self, condition: Any) -> bool | None:
        """None when only a deploy can tell."""
        match condition:
            case str(name) | {"Condition": name}:
                return self.holds(self.body["Conditions"][name])
            case {"Fn::Equals": pair}:
                left, right = (json.dumps(side, ensure_ascii=False).strip('"') for side in self.resolve(pair))
                return left == right if is_known(left + right) else None
            case {"Fn::Contains": arguments}:
                choices, value = self.resolve(arguments)
                return value in choices if is_known([choices, value]) else None
            case {"Fn::Not": [inner]}:
                return None if (held := self.holds(inner)) is None else not held
            case {"Fn::And": parts} | {"Fn::Or": parts}:
                decisive, results = "Fn::Or" in condition, [self.holds(part) for part in parts]
                return decisive if decisive in results else None if None in results else not decisive
        return None

    def broken_rules(self) -> list[str]:
        """What CloudFormation would say of these parameters, in any region."""
        return [
            assertion.get("AssertDescription", f"The rule {name} does not hold.")
            for name, rule in self.body.get("Rules", {}).items()
            if "RuleCondition" not in rule or self.holds(rule["RuleCondition"])
            for assertion in rule.get("Assertions", [])
            if self.holds(assertion["Assert"]) is False
        ]

    def _call(self, function: str, argument: Any) -> Any:
        match function, argument:
            case "Ref", str(name):
                return self._reference(name)
            case "Fn::GetAtt", [name, attribute]:
                return f"{placeholder(self.name_of(name))}.{attribute}"
            case "Fn::If", [condition, then, otherwise]:
                return self.resolve(otherwise if self.holds(condition) is False else then)
            case "Fn::Join", [separator, list(parts)]:
                return separator.join(map(str, parts))
            case "Fn::Split", [separator, text] if is_known(text) or separator in text:
                return text.split(separator)
            case "Fn::GetAZs", _:
                return [placeholder(f"zone {number} of the region") for number in range(1, 9)]
            case "Fn::Select", [index, list(items)] if is_known(index):
                return items[int(index)]
            case "Fn::FindInMap", [name, row, column, *_] if row in self.body["Mappings"].get(name, {}):
                return self.body["Mappings"][name][row].get(column)
            case "Fn::FindInMap", [_, row, column, *_]:
                return placeholder(f"{column} for {plain(row)}")
            case "Fn::Base64", str(text):
                return base64.b64encode(text.encode()).decode()
            case "Fn::Sub", str(text):
                return self._substitute(text, {})
            case "Fn::Sub", [text, variables]:
                return self._substitute(text, variables)
            case "Fn::ImportValue", name:
                return self._imported(name)
        return placeholder(function) if function.startswith("Fn::") else {function: argument}

    def _reference(self, name: str) -> Any:
        if name in self.values:
            return self.values[name]
        if name.startswith("AWS::"):
            return (_PSEUDO | {"AWS::StackName": self.stack}).get(
                name, placeholder(name.removeprefix("AWS::"))
            )
        return placeholder(self.name_of(name))

    def _substitute(self, text: str, variables: dict[str, Any]) -> str:
        def value(found: re.Match[str]) -> str:
            if found[1].startswith("!"):
                return f"${{{found[1][1:]}}}"
            name, dot, attribute = found[1].partition(".")
            return f"{variables[name] if name in variables else self._reference(name)}{dot}{attribute}"

        return re.sub(r"\$\{([^}]+)\}", value, text)

    def _imported(self, name: str) -> Any:
        for template in self.siblings:
            for output in template.body.get("Outputs", {}).values():
                if output.get("Export", {}).get("Name") == name:
                    return template.resolve(output["Value"])
        return placeholder(f"export {name}")
