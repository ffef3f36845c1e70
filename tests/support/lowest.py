"""Prints pip constraints that hold each dependency at the lowest version that pyproject.toml allows."""

import tomllib
from pathlib import Path

from packaging.requirements import Requirement


def requirements():
    """Those of the package and of its extras, but for the developers' tools."""
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    extras = [
        text for name, texts in project["optional-dependencies"].items() if name != "dev" for text in texts
    ]
    found = map(Requirement, project["dependencies"] + extras)
    return {one.name: one for one in found if one.name != project["name"]}


def bound(requirement, operator):
    return next((one.version for one in requirement.specifier if one.operator == operator), None)


if __name__ == "__main__":
    for name, requirement in requirements().items():
        print(f"{name}=={bound(requirement, '>=')}")
