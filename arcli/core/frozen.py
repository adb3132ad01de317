"""`@frozen`: a frozen dataclass that is quicker to define.

`dataclass` compiles six methods for each class. Three of them can be the same functions for every
class, which takes a tenth off a short run.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from functools import cache
from operator import attrgetter
from reprlib import recursive_repr
from typing import Any, TypeVar, dataclass_transform, overload

T = TypeVar("T")


@overload
def frozen(cls: type[T], /) -> type[T]: ...
@overload
def frozen(
    *, eq: bool = True, kw_only: bool = False, slots: bool = False
) -> Callable[[type[T]], type[T]]: ...
@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def frozen(cls: Any = None, /, *, eq: bool = True, **options: bool) -> Any:
    """As `dataclass(frozen=True, ...)`."""

    def define(cls: Any) -> Any:
        shared: dict[str, Any] = {"__repr__": _repr}
        if eq:
            shared.update(__eq__=_eq, __hash__=_hash)
        for name, method in shared.items():
            if vars(cls).get(name) is None:
                setattr(cls, name, method)
        # Without one, `dataclass` would work out the signature to make a docstring of it.
        cls.__doc__ = cls.__doc__ or cls.__name__
        return dataclass(frozen=True, eq=False, repr=False, **options)(cls)

    if cls:
        return define(cls)
    return define


@cache
def _compared_values(cls: Any) -> Callable[[Any], tuple[Any, ...]]:
    return attrgetter("__class__", *(each.name for each in fields(cls) if each.compare))


def _eq(self: Any, other: Any) -> Any:
    if other.__class__ is not self.__class__:
        return NotImplemented
    values = _compared_values(self.__class__)
    return values(self) == values(other)


def _hash(self: Any) -> int:
    return hash(_compared_values(self.__class__)(self))


@recursive_repr()
def _repr(self: Any) -> str:
    shown = [f"{each.name}={getattr(self, each.name)!r}" for each in fields(self) if each.repr]
    return f"{type(self).__qualname__}({', '.join(shown)})"
