"""Puts a driver's run into a checkpoint, and takes it out again.

`storage/schema.py` says what is stored. A driver makes its `Saver` only once it needs one, so that
a run without files loads none of this.
"""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Any

import attrs

from diffolve.authoring import Array
from diffolve.errors import ConfigError
from diffolve.run.archive import FrontArchive
from diffolve.run.ledger import Ledger
from diffolve.run.residual_log import ResidualLog
from diffolve.run.start import Start
from diffolve.storage import file, journal, settings
from diffolve.storage.journal import HandOut, Journal, Telling
from diffolve.storage.schema import Document, DriverState
from diffolve.storage.snapshot import Snapshots

if TYPE_CHECKING:
    from diffolve.run.driver import Driver


class Saver:
    """Saves and restores one driver. Making it refuses a stored run with other settings."""

    def __init__(self, driver: "Driver") -> None:
        self._driver = driver
        self._settings = settings.record(
            driver.space, driver.config, driver.search, driver.width, driver.stored
        )
        self._snapshots = Snapshots(driver.search, self._settings)

    def snapshot(self) -> tuple[Document, list[Array]]:
        """The run as a document and its arrays."""
        driver, files = self._driver, self._driver.files
        if driver.search.phase == "busy":
            raise RuntimeError("cannot save a run that is halfway through tell()")
        if driver.archive:
            driver.archive.filter(driver.goal.signs)
        state = DriverState(
            asked=driver.asked,
            flow=driver.flow.capture(),
            ledger=attrs.asdict(driver.ledger, recurse=False),
            archive=_fields(driver.archive),
            residual_log=_fields(driver.residual_log),
            witnesses=driver.witnesses.capture(),
            awaits_worker_check=driver.awaits_worker_check,
            start=driver.start.capture(),
            record=files.recorder.capture() if files.recorder else driver.stored_record,
        )
        return self._snapshots.take(state, driver.declared_task)

    def write(self, path: Path, writer: str) -> bool:
        """Write the run's own checkpoint. False, with nothing written, if it is mid-change."""
        if self._driver.search.phase == "busy":
            return False
        steps = self._driver.files.journal or Journal()
        file.write(path, *self.snapshot(), writer, journal.text_of(steps.to_replay))
        steps.clear()
        return True

    def restore(self, stored: file.Stored) -> None:
        driver = self._driver
        with stored.refusing_surprises():
            state = self._snapshots.restore(stored)
            driver.flow.restore(state["flow"])
            driver.ledger = Ledger(**state["ledger"])
            driver.archive = None if state["archive"] is None else FrontArchive(**state["archive"])
            if state["residual_log"] is not None:
                driver.residual_log = ResidualLog(**state["residual_log"])
            driver.witnesses.restore(state["witnesses"])
            driver.start = Start.restored(state["start"], driver.space)
            driver.asked, driver.awaits_worker_check = state["asked"], state["awaits_worker_check"]
            driver.stored_record, driver.declared_task = state["record"], stored.document["task"]
            if steps := journal.steps_in(stored.journal):
                driver.files.journal = Journal(steps)

    def replay(self, stored: file.Stored, steps: Journal) -> None:
        """Take the journal's steps again, which must hand out the same points as they did."""
        driver, search = self._driver, self._driver.search
        # The steps were taken at the stored width, and the callback has seen them already.
        callback, driver.callback, search.pauses = driver.callback, None, False
        search.facts["in_flight"] = stored.document["settings"]["width"]
        driver.proceed()
        for step in [*steps.to_replay]:
            if isinstance(step, Telling):
                driver.tell(step.values, step.ids)
            elif not self._hands_out_the_same(step):
                steps.to_replay.clear()
                if driver.files.autosave:
                    driver.files.autosave.save(force=True)
                raise ConfigError(
                    f"the points that {stored.path} handed out in its last second cannot be made "
                    "again, as after an upgrade. Discard the points that were under way, since "
                    "their ids may now mean others. The same call again then resumes the run."
                )
        driver.callback, search.pauses, driver.passes_straight = (
            callback,
            callback is not None,
            False,
        )
        search.facts["in_flight"], driver.files.journal = driver.width, None

    def _hands_out_the_same(self, step: HandOut) -> bool:
        driver = self._driver
        if driver.search.phase == "done":
            return False
        points = driver.ask() if step.count is None else driver.suggest(step.count)[1]
        return journal.checksum_of(points) == step.checksum

    def check_part_sources(self, stored: file.Stored) -> None:
        """React to an edit of the user's own parts, which no evaluation can reveal."""
        then = stored.document["settings"]["part_sources"]
        if then in (None, self._settings["part_sources"]):
            return
        if self._driver.search.phase == "done" and self._driver.files.autosave:
            raise stored.refusal(
                "it is a finished run, and the source code of a part in its config has changed "
                "since. Remove the file or choose another, to run the changed part"
            )
        logging.getLogger("diffolve").warning(
            "The source code of a part in the config has changed since %s was saved. The run "
            "resumes with the changed part. Remove that file to start anew.",
            stored.path,
        )


def _fields(instance: Any) -> dict[str, Any] | None:
    return None if instance is None else attrs.asdict(instance, recurse=False)
