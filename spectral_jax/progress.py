"""How long-running work reports to its caller. The library itself never prints."""

import dataclasses
import pathlib
from collections.abc import Callable
from typing import NamedTuple


class Step(NamedTuple):
    """`done` of `total` parts of a task are finished; `objective` is the latest."""

    task: str
    done: int
    total: int | None
    objective: float | None = None


@dataclasses.dataclass(frozen=True)
class Note:
    """Something the user should know. Counts of one message add up over a run."""

    message: str
    count: int | None = None


OnStep = Callable[[Step | Note], object]


@dataclasses.dataclass(frozen=True)
class Run:
    """The surroundings of one fit or parse.

    Attributes:
      on_step: Hears of progress and notes.
      checkpoint: Where an iterative fit keeps its state.
      identity: Gives a digest of the fit's settings and data, to mark its checkpoint.
      encoding: That of the text files which the settings name.
      format: The format given for the training files, which further text shares.
    """

    on_step: OnStep | None = None
    checkpoint: pathlib.Path | None = None
    identity: Callable[[], str] = lambda: "unnamed"
    encoding: str = "utf-8"
    format: str | None = None

    def step(
        self, task: str, done: int, total: int | None, objective: float | None = None
    ) -> None:
        """Reports progress."""
        if self.on_step:
            self.on_step(Step(task, done, total, objective))

    def note(self, message: str, count: int | None = None) -> None:
        """Reports a fact, or how often something happened unless it never did."""
        if self.on_step and count != 0:
            self.on_step(Note(message, count))
