"""A whole run to a file, and a file back into a run."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from diffolve.authoring.run import writable
from diffolve.checkpoint import file, settings
from diffolve.checkpoint.codec import Decoder, Encoder
from diffolve.checkpoint.file import Stored
from diffolve.checkpoint.session import Session
from diffolve.checkpoint.state import State
from diffolve.config.config import Config, ConfigLike
from diffolve.errors import ConfigError


class Snapshots:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._state = State(session.search)
        self._settings = settings.record(session.space, session.config, session.search.run)

    def write(self, path: Path, writer: str = "") -> None:
        session, state = self._session, self._state
        encoder = Encoder(state.classes, state.anchors)
        document = {
            "settings": self._settings,
            "objective": session.objective,
            "state": state.capture(encoder, session.asked_rows),
            "blocks": [len(block) for block in encoder.blocks],
        }
        file.write(path, document, encoder.blocks, writer)

    def resume(self, stored: Stored, stop_requested: Callable[[], bool] | None) -> bool:
        """Leave the search with points to ask for, unless it has finished. Says if it had."""
        session, state, document = self._session, self._state, stored.document
        search, budget = session.search, session.search.run.budget
        with understood(stored):
            settings.compare(stored, self._settings)
            decoder = Decoder(state.classes, state.anchors, stored.arrays, document["blocks"])
            session.asked_rows = state.restore(decoder, document["state"])
            session.objective = document["objective"]
        if budget > search.run.budget:
            asked_rows = session.asked_rows
            search.gate.raise_budget(budget)
            session.asked_rows = asked_rows
        if search.gate.batch is None:
            if search.run.stop_reason not in (None, "callback"):
                return True
            writable(search.run)["stop_reason"] = None
            search.plan()
        elif not search.gate.batch.open_count:
            search.advance(stop_requested)
            session.changing = False
        return False


def completed(config: Config, stored: Stored) -> Config:
    """The config, with the stored seed and budget where it has none."""
    with understood(stored):
        then = stored.document["settings"]
        seed = then["seed"] if config.seed is None else config.seed
        return Config(config, budget=config.budget or then["budget"], seed=seed)


def arguments(stored: Stored, config: ConfigLike, budget: float | None) -> dict[str, Any]:
    """What `Optimizer` needs to take up the stored run."""
    config = Config(settings.stored_algorithm(stored) if config is None else config, budget=budget)
    return {**settings.stored_problem(stored), "config": completed(config, stored)}


@contextlib.contextmanager
def understood(stored: Stored) -> Iterator[None]:
    """Turn a surprise in the file's content into a refusal."""
    try:
        yield
    except ConfigError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError, RecursionError) as error:
        raise stored.refusal(f"its content does not fit ({error})") from error
