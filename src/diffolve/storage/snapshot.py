"""Turns a whole run into the content of a checkpoint, and back.

The engine's and the driver's state are encoded first, and then each component's fields, all by one
encoder. An object that several of them hold is therefore one object again after a restore.
"""

from typing import Any, cast

import attrs

from diffolve.authoring import Array, Outcome, Run
from diffolve.engine import state
from diffolve.engine.search import Search
from diffolve.errors import ConfigError
from diffolve.storage import file, migrations
from diffolve.storage.classes import ALLOWED, Classes, unstorable_annotation
from diffolve.storage.codec import Decoder, Encoder, Unstorable
from diffolve.storage.schema import Document, DriverState, StoredSettings, StoredTask


class Snapshots:
    """Encodes and restores one search. It refuses a component whose state could not be saved."""

    def __init__(self, search: Search, settings: StoredSettings) -> None:
        self._search, self._settings = search, settings
        self._components: list[Any] = search.hooks.components
        self._classes = Classes([Run, Outcome, *map(type, self._components)])
        numbered = {f"component {i}": each for i, each in enumerate(self._components)}
        self._anchors = {"run": search.run, "box": search.run.box, **numbered}
        for number, part in enumerate(search.hooks.parts):
            for field in attrs.fields(part.cls):
                if kind := not field.init and unstorable_annotation(part.cls, field):
                    raise self._refusal(number, f"{field.name}, which holds a {kind.__qualname__}")

    def take(self, driver: DriverState, task: StoredTask | None) -> tuple[Document, list[Array]]:
        """The search and the driver's state as a document, and the arrays that it refers to."""
        encoder = Encoder(self._classes, self._anchors)
        sigma = encoder.encode(self._search.goal.sigma)
        try:
            plain = encoder.encode({"engine": state.capture(self._search), "driver": driver})
        except Unstorable as error:
            raise ConfigError(f"cannot save what a hook has drawn ahead: {error}") from None
        document = Document(
            version=file.VERSION,
            settings=self._settings,
            task=task,
            sigma=sigma,
            state=plain,
            components=[self._fields(encoder, i) for i in range(len(self._components))],
            blocks=[len(block) for block in encoder.blocks],
        )
        return document, encoder.blocks

    def restore(self, stored: file.Stored) -> DriverState:
        """Put the search in its stored state, and return the driver's."""
        document = stored.document
        decoder = Decoder(self._classes, self._anchors, stored.arrays, document["blocks"])
        plain = migrations.upgraded_state(document, decoder, self._search)
        state.restore(self._search, plain["engine"])
        for component, fields in zip(self._components, document["components"], strict=True):
            decoder.fill(component, fields)
        return cast(DriverState, plain["driver"])

    def _fields(self, encoder: Encoder, number: int) -> dict[str, Any]:
        component = self._components[number]
        # Options are saved too where possible, since one may be an object with state of its own.
        names = [
            field.name
            for field in attrs.fields(type(component))
            if not field.init or self._storable(component, field.name)
        ]
        try:
            return encoder.fields(component, names)
        except Unstorable as error:
            raise self._refusal(number, str(error)) from None

    def _storable(self, component: object, name: str) -> bool:
        try:
            Encoder(self._classes, self._anchors).fields(component, [name])
        except Unstorable:
            return False
        return True

    def _refusal(self, number: int, what: str) -> ConfigError:
        label = self._search.hooks.parts[number].label
        return ConfigError(f"{label} cannot be saved: its state has {what}. It may hold {ALLOWED}.")
