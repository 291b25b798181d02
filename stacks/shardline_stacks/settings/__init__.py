"""Settings: dotted CDK context keys, validated once into typed objects."""

from shardline_stacks.settings.context import SettingsError, read_settings
from shardline_stacks.settings.model import Settings

__all__ = ["Settings", "SettingsError", "read_settings"]
