"""The responses of the liveness and readiness probes."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Alive:
    status: Literal["ok"]


@dataclass(frozen=True)
class Ready(Alive):
    database: Literal["ok", "unreachable"]
