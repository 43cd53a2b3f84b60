"""Which aircraft is drawn: about half are of real families, and the rest mix their parts freely."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeVar

from numpy.random import Generator

from slipcli.vocabulary.dictionary import NONE
from slipcli.vocabulary.prompts import Prompt

T = TypeVar("T")

STRAIGHT, SWEPT, FLYING = "Straight wing", "Swept wing", "Flying wing"
DELTA, DIAMOND, VARIABLE = "Swept delta wing", "Swept diamond-like wing", "Swept, variable-sweep wing"
NOSE, REAR, BENEATH, ABOVE = "On the nose", "Rear fuselage", "Beneath the wings", "Above the wings"
ROOTS, EMBEDDED = "At wing roots and lower fuselage", "Embedded within wing"
JET, PROPELLER = "Jet", "Propeller"
COUNTS = {1: "One-engine", 2: "Twin-engine", 3: NONE, 4: "Four-engine", 8: "Eight-engine", 10: "Ten-engine"}

REAL_SHARE = 0.5
FAMILIES = {  # build, wing, number of engines, propulsion, their position
    ("light", STRAIGHT, 1, PROPELLER, NOSE): 9,
    ("light", STRAIGHT, 2, PROPELLER, BENEATH): 3,
    ("light", STRAIGHT, 2, PROPELLER, ABOVE): 3,
    ("transport", STRAIGHT, 2, PROPELLER, BENEATH): 6,
    ("transport", STRAIGHT, 4, PROPELLER, BENEATH): 8,
    ("airliner", STRAIGHT, 4, PROPELLER, ABOVE): 2,
    ("bomber", SWEPT, 4, PROPELLER, BENEATH): 2,
    ("transport", STRAIGHT, 2, JET, BENEATH): 3,
    ("business", STRAIGHT, 2, JET, REAR): 6,
    ("business", SWEPT, 2, JET, REAR): 6,
    ("airliner", SWEPT, 2, JET, REAR): 2,
    ("airliner", SWEPT, 3, JET, REAR): 2,
    ("airliner", SWEPT, 2, JET, BENEATH): 8,
    ("airliner", SWEPT, 4, JET, BENEATH): 6,
    ("transport", SWEPT, 2, JET, BENEATH): 2,
    ("transport", SWEPT, 4, JET, BENEATH): 4,
    ("bomber", SWEPT, 8, JET, BENEATH): 5,
    ("bomber", VARIABLE, 4, JET, ROOTS): 4,
    ("bomber", FLYING, 4, JET, EMBEDDED): 3,
    ("fighter", SWEPT, 1, JET, REAR): 2,
    ("fighter", SWEPT, 2, JET, REAR): 3,
    ("fighter", DELTA, 1, JET, REAR): 2,
    ("fighter", DELTA, 2, JET, REAR): 2,
    ("fighter", DIAMOND, 2, JET, REAR): 3,
    ("fighter", VARIABLE, 2, JET, REAR): 2,
}
WINGS = {STRAIGHT: 8, SWEPT: 8, DELTA: 2, DIAMOND: 2, VARIABLE: 3, FLYING: 2}
POSITIONS = {BENEATH: 10, REAR: 5, NOSE: 2, ABOVE: 2, ROOTS: 4, EMBEDDED: 2}
COUNTS_AT = {
    NOSE: {1: 1},
    REAR: {1: 3, 2: 8, 3: 1, 4: 2},
    ROOTS: {2: 1, 4: 1},
    BENEATH: {2: 8, 4: 8, 8: 3, 10: 1},
    ABOVE: {1: 3, 2: 8, 4: 6, 8: 2, 10: 1},
    EMBEDDED: {2: 8, 4: 6, 8: 2, 10: 1},
}
FINISHES = {"light": (1, 3, 5), "fighter": (3, 1, 0), "bomber": (3, 2, 0), "transport": (3, 2, 1)}
USUAL_FINISHES = (2, 3, 3)  # the odds of drab, pale and liveried paint
LIVERIED_USAGE = {"light": "Civilian Aircraft", "business": "Civilian Aircraft", "airliner": "Commercial Aircraft"}


class Design(NamedTuple):
    build: str
    wing: str
    engines: int
    propulsion: str
    position: str
    finish: str
    has_rotodome: bool

    def description(self) -> Prompt:
        """Purpose and Usage are stated only where the picture shows them."""
        attributes = {"Purpose": purpose} if (purpose := self._purpose()) else {}
        if self.has_rotodome or purpose == "Fighter" or self.finish == "drab":
            attributes["Usage"] = "Military Aircraft"
        elif self.finish == "liveried" and self.build in LIVERIED_USAGE:
            attributes["Usage"] = LIVERIED_USAGE[self.build]
        attributes["Engine position"] = self.position
        attributes["Wing configuration"] = self.wing
        attributes["Number of engines"] = COUNTS[self.engines]
        attributes["Propulsion type"] = self.propulsion
        return Prompt("Plane", tuple(attributes.items()))

    def _purpose(self) -> str | None:
        has_plain_wings = self.wing in (STRAIGHT, SWEPT)
        if self.has_rotodome:
            return "Airborne Early Warning Aircraft"
        if self.finish == "liveried":
            return "Airline Aircraft" if self.build == "airliner" and has_plain_wings else None
        if self.build == "transport" and has_plain_wings and self.engines == 4:  # a twin might as well be on patrol
            return "Transport Aircraft"
        if self.build == "bomber" and (self.engines >= 8 or not has_plain_wings):
            return "Bomber"
        return "Fighter" if self.build == "fighter" and self.propulsion == JET else None


def choose_design(random: Generator) -> Design:
    family = weighted(random, FAMILIES) if random.random() < REAL_SHARE else _mix_parts(random)
    build, wing, *_ = family
    odds = FINISHES.get(build, USUAL_FINISHES)
    finish = weighted(random, dict(zip(("drab", "pale", "liveried"), odds, strict=True)))
    can_carry_dome = build in ("airliner", "transport") and finish != "liveried" and wing != FLYING
    return Design(*family, finish, can_carry_dome and random.random() < 0.15)


def _mix_parts(random: Generator) -> tuple[str, str, int, str, str]:
    while True:
        wing, position = weighted(random, WINGS), weighted(random, POSITIONS)
        engines, propulsion = weighted(random, COUNTS_AT[position]), pick(random, [JET, PROPELLER])
        if _can_be_built(wing, engines, propulsion, position):
            break
    builds = ["airliner", "transport", "bomber", "business"]
    if engines <= 2:
        builds += ["light", "fighter"] if position in (NOSE, REAR, ROOTS) else ["light"]
    return "bomber" if wing == FLYING else pick(random, builds), wing, engines, propulsion, position


def _can_be_built(wing: str, engines: int, propulsion: str, position: str) -> bool:
    on_fuselage = position in (NOSE, REAR, ROOTS)
    if (wing == FLYING and on_fuselage) or (wing == VARIABLE and not on_fuselage):
        return False
    return propulsion == JET or not (position == ROOTS or (position == REAR and engines > 2))  # no room for blades


def weighted(random: Generator, weights: Mapping[T, int]) -> T:
    return pick(random, [choice for choice, weight in weights.items() for _ in range(weight)])


def pick(random: Generator, choices: Sequence[T]) -> T:
    return choices[int(random.integers(len(choices)))]
