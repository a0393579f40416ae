"""A list that the modules of a package join by a decorator."""

import pkgutil
from collections.abc import Iterator
from importlib import import_module
from typing import Generic, TypeVar

_Member = TypeVar("_Member")


class Registry(Generic[_Member]):
    """The package is imported when the members are first asked for."""

    def __init__(self, package: str) -> None:
        self._package = package
        self._members: list[_Member] = []
        self._is_loaded = False

    def add(self, member: _Member) -> _Member:
        self._members.append(member)
        return member

    def __iter__(self) -> Iterator[_Member]:
        if not self._is_loaded:
            folders = import_module(self._package).__path__
            for module in pkgutil.walk_packages(folders, f"{self._package}."):
                import_module(module.name)
            self._is_loaded = True
        return iter(self._members)
