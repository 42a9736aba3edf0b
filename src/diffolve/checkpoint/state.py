"""What changes during a run: the engine's objects, the components and the random streams."""

import time
from typing import Any

import attrs

from diffolve.authoring.arrays import Rows
from diffolve.authoring.draws import Buffer
from diffolve.authoring.outcome import Outcome
from diffolve.authoring.run import writable
from diffolve.checkpoint.classes import ALLOWED, Classes, unstorable_annotation
from diffolve.checkpoint.codec import Decoder, Encoder, Unstorable
from diffolve.engine.gate import Gate
from diffolve.engine.generation import Generation
from diffolve.engine.members import Members
from diffolve.engine.search import Search
from diffolve.errors import ConfigError

_FROM_ARGUMENTS = ("box", "clock_origin")


class State:
    """Reads and sets the state of one search. Refuses components that declare any other kind."""

    def __init__(self, search: Search) -> None:
        self._search = search
        self._components: list[Any] = search.dispatcher.components
        roots = [Gate, Members, Generation, Buffer, Outcome, *map(type, self._components)]
        self.classes = Classes(roots)
        self.anchors = {
            "run": search.run,
            "box": search.run.box,
            "gate": search.gate,
            "members": search.members,
            **{f"component {i}": component for i, component in enumerate(self._components)},
        }
        for index, part in enumerate(search.dispatcher.parts):
            for field in attrs.fields(part.cls):
                kind = not field.init and unstorable_annotation(part.cls, field)
                if kind:
                    raise self._refusal(index, f"{field.name}, which holds a {kind.__qualname__}")

    def capture(self, encoder: Encoder, asked_rows: Rows | None) -> dict[str, Any]:
        search, run = self._search, self._search.run
        names = [name for name in attrs.fields_dict(type(run)) if name not in _FROM_ARGUMENTS]
        return {
            "elapsed": run.elapsed,
            "run": encoder.fields(run, names),
            "gate": encoder.fields(search.gate),
            "members": encoder.fields(search.members),
            "generation": encoder.encode(search.generation),
            "proposer": search.proposer,
            "asked_rows": encoder.encode(asked_rows),
            "components": [self._component(encoder, i) for i in range(len(self._components))],
            "streams": {name: self._stream(encoder, name) for name in search.dispatcher.streams},
        }

    def restore(self, decoder: Decoder, state: dict[str, Any]) -> Rows | None:
        """Undo `capture`, and return its `asked_rows`."""
        search = self._search
        writable(search.run)["clock_origin"] = time.monotonic() - state["elapsed"]
        decoder.fill(search.run, state["run"])
        decoder.fill(search.gate, state["gate"])
        decoder.fill(search.members, state["members"])
        search.generation = decoder.decode(state["generation"])
        search.proposer = state["proposer"]
        asked_rows: Rows | None = decoder.decode(state["asked_rows"])
        for component, fields in zip(self._components, state["components"], strict=True):
            decoder.fill(component, fields)
        for name, data in state["streams"].items():
            bits, buffers = decoder.decode(data)
            if stream := search.dispatcher.streams.get(name):
                stream.bit_generator.state, stream.buffers = bits, buffers
        return asked_rows

    def _component(self, encoder: Encoder, index: int) -> dict[str, Any]:
        component = self._components[index]
        # Options too, where they can be: one may be an object with state of its own.
        names = [
            field.name
            for field in attrs.fields(type(component))
            if not field.init or self._storable(getattr(component, field.name))
        ]
        try:
            return encoder.fields(component, names)
        except Unstorable as error:
            raise self._refusal(index, str(error)) from None

    def _storable(self, value: object) -> bool:
        try:
            Encoder(self.classes, self.anchors).encode(value)
        except Unstorable:
            return False
        return True

    def _stream(self, encoder: Encoder, name: str) -> Any:
        stream = self._search.dispatcher.streams[name]
        try:
            return encoder.encode((stream.bit_generator.state, stream.buffers))
        except Unstorable as error:
            raise ConfigError(f"cannot save what {name} has drawn ahead: {error}") from None

    def _refusal(self, index: int, what: str) -> ConfigError:
        label = self._search.dispatcher.parts[index].label
        return ConfigError(f"{label} cannot be saved: its state has {what}. It may hold {ALLOWED}.")
