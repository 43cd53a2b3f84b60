"""How many flips and turns a model averages over."""

from typing import Annotated

from pydantic import Field

from slipcli.structures.poses import POSES

PoseCount = Annotated[int, Field(ge=1, le=len(POSES))]
