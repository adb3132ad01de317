"""`@frozen` behaves as `@dataclass(frozen=True)` does."""

from dataclasses import FrozenInstanceError, dataclass, field, replace

import pytest

from arcli.core.frozen import frozen


def define(decorate):
    @decorate
    class Point:
        x: int
        label: str = field(default="", compare=False)
        secret: str = field(default="hidden", repr=False)

    @decorate
    class Pixel(Point):
        pass

    return Point, Pixel


@pytest.mark.parametrize("decorate", [frozen, dataclass(frozen=True)])
def test_comparing_hashing_printing_and_assigning(decorate):
    point, pixel = define(decorate)
    assert point(1, "a") == point(1, "b")
    assert point(1) != point(2)
    assert point(1) != pixel(1)
    assert len({point(1, "a"), point(1, "b"), point(2)}) == 2
    assert repr(replace(point(1), x=2)).endswith("Point(x=2, label='')")
    with pytest.raises(FrozenInstanceError):
        point(1).x = 2


def test_without_eq_instances_are_compared_by_identity():
    point, _ = define(frozen(eq=False))
    assert point(1) != point(1)


def test_a_class_keeps_its_own_repr():
    @frozen
    class Key:
        value: str

        def __repr__(self):
            return "Key(...)"

    assert repr(Key("secret")) == "Key(...)"
