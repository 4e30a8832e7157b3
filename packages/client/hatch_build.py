"""The build hook that adds the `calibrant` package, without its server modules."""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class ClientSourceHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        root = Path(self.root)
        is_sdist = (root / "PKG-INFO").exists()  # An sdist contains its own copy of the source.
        source_directory = root / "calibrant" if is_sdist else root.parents[1] / "app/calibrant"
        excluded_names = {"__pycache__", *self.config["server-modules"]}
        for path in source_directory.iterdir():
            if path.stem not in excluded_names and not path.name.startswith("."):
                build_data["force_include"][str(path)] = f"calibrant/{path.name}"
