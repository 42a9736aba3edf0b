"""Shows how far a run or a study has come.

A terminal gets a bar on standard error, and a notebook gets one under its cell. A file or a pipe
gets a plain line, at first after a second and later once a minute. Nothing is drawn between two
updates, so an abandoned run leaves no thread behind.
"""

import datetime
import html
import sys
import time
from typing import Any

from rich import progress
from rich.console import Console

from diffolve.authoring.run import Run

_REFRESH_SECONDS = 0.1
_FIRST_LINE_SECONDS, _LATER_LINE_SECONDS = 1.0, 60.0


class ProgressDisplay:
    """Shows a count out of a total, a note, and the time left. Close it to show the last count."""

    def __init__(self, total: int) -> None:
        on_terminal = bool(sys.stderr and sys.stderr.isatty())
        self._console = Console(
            stderr=True, force_terminal=on_terminal, markup=False, emoji=False, highlight=False
        )
        self._bar = progress.Progress(
            progress.BarColumn(),
            progress.TextColumn("{task.description}", markup=False),
            console=self._console,
            auto_refresh=False,
            redirect_stdout=bool(sys.stdout and sys.stdout.isatty()),
            speed_estimate_period=24 * 3600,  # updates may be far apart
        )
        self._task = self._bar.add_task("", total=total)
        self._total = total
        self._cell_output: Any = None
        self._started = self._due = time.monotonic()

    @property
    def is_due(self) -> bool:
        """Whether enough time has passed since the last `show`."""
        return time.monotonic() >= self._due

    def show(self, done: int, note: str, total: int | None = None) -> None:
        self._total = max(done, self._total if total is None else total)
        self._bar.update(self._task, completed=done, total=self._total)
        left = self._bar.tasks[0].time_remaining
        line = f"{done}/{self._total} {note}"
        if left:
            line += f", {datetime.timedelta(seconds=min(left, 10**9))} left"
        pause = _REFRESH_SECONDS
        if self._console.is_jupyter:
            self._show_in_notebook(done, line)
        elif self._console.is_interactive:
            self._bar.start()
            self._bar.update(self._task, description=line, refresh=True)
        else:
            self._console.print(line, soft_wrap=True)
            age = time.monotonic() - self._started
            pause = min(max(age, _FIRST_LINE_SECONDS), _LATER_LINE_SECONDS)
        self._due = time.monotonic() + pause

    def close(self, done: int, note: str, total: int | None = None) -> None:
        self.show(done, note, total)
        if self._bar.live.is_started:
            self._bar.stop()

    def _show_in_notebook(self, done: int, line: str) -> None:
        """Draw with IPython alone, since rich's own bar needs ipywidgets."""
        from IPython.display import display

        bar = f'<progress value="{done}" max="{self._total}"></progress>'
        content = {"text/plain": line, "text/html": f"{bar} {html.escape(line)}"}
        if self._cell_output is None:
            self._cell_output = display(content, raw=True, display_id=True)
        else:
            self._cell_output.update(content, raw=True)


class ProgressBar:
    """The progress of one run: its evaluations, and its best value if it has one objective."""

    def __init__(self, run: Run) -> None:
        self._run, self._display = run, ProgressDisplay(run.budget + run.reserved)

    def update(self, nfev: int) -> None:
        if self._display.is_due:
            self._display.show(nfev, self._note())

    def close(self, nfev: int) -> None:
        self._display.close(nfev, self._note())

    def _note(self) -> str:
        run = self._run
        if run.objectives > 1:
            return "evaluations"
        return f"evaluations, best {-run.best.f if run.maximize else run.best.f:z.6g}"


class StudyProgress:
    """The progress of a study or a tuning: its runs that have ended, and those that failed."""

    def __init__(self, total: int) -> None:
        self._display, self._done, self._failed = ProgressDisplay(total), 0, 0

    def __enter__(self) -> "StudyProgress":
        self.advance(0, 0)
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        # The total was a guess where runs decide on further runs, as in a tuning.
        self._display.close(self._done, self._note(), None if error_type else self._done)

    def advance(self, done: int, failed: int) -> None:
        self._done, self._failed = self._done + done, self._failed + failed
        if self._display.is_due:
            self._display.show(self._done, self._note())

    def _note(self) -> str:
        return f"runs, {self._failed} failed"
