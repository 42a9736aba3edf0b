"""What a study consists of, as plain data: all that a report needs besides the runs."""

import hashlib
import json
from typing import Any, TypeAlias

import attrs

Level: TypeAlias = str | int | float | bool
BASELINE = "baseline"
"""The factor under which baselines are compared."""
VARIANT = "variant"
"""The factor under which named variants are compared."""
WHOLE_PATH = "path"
"""The factor under which a path's two ends are compared."""


@attrs.frozen(kw_only=True)
class ProblemInfo:
    name: str
    identity: str
    """A digest of the problem's settings and source, and its edition: see `running.recognition`."""
    dim: int
    budget: int
    maximize: bool
    optimum: float | None
    function_id: int | None = None
    """The number that a suite gives this function, for IOHanalyzer."""
    instance: int = 1
    objectives: list[str] = attrs.field(factory=list)
    """With several objectives, "min" or "max" for each. A run's value is then a hypervolume."""
    reference: list[float] | None = None
    measure: str | None = None
    """The name of the measure that gives a run's value, if one does. That value is minimized, has
    no known optimum, and has no course along the budget."""
    errors_at: list[float] = attrs.field(factory=list)
    """The rising shares of the budget at which errors are tabulated too."""


@attrs.frozen(kw_only=True)
class VariantInfo:
    name: str
    identity: str
    """A digest of the resolved algorithm and of the source of the user's parts."""
    levels: dict[str, Level]
    algorithm: dict[str, Any]
    versions: dict[str, str]
    published: dict[str, list[list[float]]] = attrs.field(factory=dict)
    """For results that were not run here: by problem, the value and violation of each run."""


@attrs.frozen(kw_only=True)
class Contrast:
    """One comparison that a study makes: a factor's level against its reference level."""

    factor: str
    level: Level
    reference: Level
    pairs: list[list[int]]
    """Pairs of variants that differ only in this factor, by position, the level's one first."""


@attrs.frozen(kw_only=True)
class Layout:
    design: str
    seeds: int
    master_seed: int
    precision: float | None
    """The step at which results tie, or None to derive it from each problem's scale."""
    alpha: float
    factors: dict[str, list[Level]]
    problems: list[ProblemInfo]
    variants: list[VariantInfo]
    """The reference first, and baselines last. A grid's cells are in row-major order."""
    contrasts: list[Contrast]

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> "Layout":
        kinds = {"problems": ProblemInfo, "variants": VariantInfo, "contrasts": Contrast}
        lists = {key: [kind(**item) for item in data[key]] for key, kind in kinds.items()}
        return cls(**{**data, **lists})

    @property
    def run_count(self) -> int:
        """The number of runs that are to be done here."""
        return len(self.problems) * sum(not each.published for each in self.variants) * self.seeds


def run_key(problem: ProblemInfo, variant: VariantInfo, master_seed: int, replicate: int) -> str:
    """The name of a run in the store."""
    text = f"{problem.identity} {variant.identity} {master_seed} {replicate}"
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def to_json(data: object) -> str:
    return json.dumps(data, default=repr)
