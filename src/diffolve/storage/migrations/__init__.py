"""Brings the checkpoints of earlier releases up to today's format as they are read.

Each step has a file of its own. Its `document` changes the JSON document, before anything is
compared. Its `state`, if it needs one, changes the engine's and the driver's state, once that is
decoded. `fit_counts`, `neighbourhood` and `staged_population` belong to the step from 2 to 3.
The document keeps the `version` that the file had, which tells what steps its state still needs.
"""

from typing import Any

from diffolve.engine.search import Search
from diffolve.storage.codec import Decoder
from diffolve.storage.migrations import (
    checkpoint_1_to_2,
    checkpoint_2_to_3,
    fit_counts,
    neighbourhood,
    staged_population,
)


def upgraded_document(document: dict[str, Any]) -> dict[str, Any]:
    if document["version"] <= 1:
        document = checkpoint_1_to_2.document(document)
    if document["version"] <= 2:
        document = fit_counts.document(staged_population.document(document))
        document = neighbourhood.document(checkpoint_2_to_3.document(document))
    return document


def upgraded_state(document: Any, decoder: Decoder, search: Search) -> Any:
    """The decoded state of an upgraded document, for the search that is to take it."""
    if document["version"] <= 1:
        state = checkpoint_1_to_2.state(document, decoder, search)
    else:
        state = decoder.decode(document["state"])
    if document["version"] <= 2:
        state = checkpoint_2_to_3.state(state, search)
    return state
