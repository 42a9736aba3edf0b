"""Searches for a case that breaks a rule, and says what went wrong."""

import inspect
import traceback
import warnings
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Literal, NamedTuple

import attrs
import hypothesis
from hypothesis import HealthCheck, Phase
from hypothesis import strategies as st

from diffolve import Config, ConfigError, PluginError
from diffolve.config.parts import Part
from diffolve.config.values import convert
from diffolve.hookspecs import LIST_SLOTS
from diffolve.testing.cases import Case, Doubt, Refused
from diffolve.testing.rules import (
    ASYNCHRONOUS,
    BOX,
    DECLARATION,
    INPUTS,
    ORDINARY,
    RULES,
    SEVERAL_OBJECTIVES,
    Draws,
    Rule,
)
from diffolve.testing.subjects import slots_of

EXAMPLES = 12

Remark = Refused | Doubt | None


class Ruling(NamedTuple):
    """What the check says of one rule that a part has not broken."""

    part: Part
    rule: Rule
    verdict: Literal["ok", "doubt", "refused"]
    reason: str


def check_component(component: Any, slot: str | None = None, *, examples: int = EXAMPLES) -> None:
    """Put a component through short, seeded runs that try each rule of its slot's contract.

    Args:
        component: Whatever a config takes: a registered name, a reference, a class, an instance,
            a plain function, or a table of a `name` and options.
        slot: By default the hooks tell. A name that is registered in two slots is checked in both.
        examples: About how many runs to try for each rule.

    Raises:
        AssertionError: It broke a rule. The message names the rule and a minimal case.
        ConfigError: There is no such component, or its slot is unclear.

    Warns:
        UserWarning: It runs asynchronously, but the check doubts that it should.
    """
    for part, _, verdict, reason in rulings(component, slot, examples):
        if verdict == "doubt":
            warnings.warn(f"{part.label}: {reason}", stacklevel=2)


def rulings(component: Any, slot: str | None, examples: int) -> Iterator[Ruling]:
    """A ruling on each rule in turn, until a broken one raises `AssertionError`."""
    if (examples := convert(examples, int, "examples")) < 1:
        raise ConfigError(f"examples must be at least 1, got {examples}")
    for each in slots_of(component, slot):
        part = _declared(component, each)
        yield Ruling(part, DECLARATION, "ok", DECLARATION.promise)
        for rule in RULES:
            ruling = _ruling(part, rule, examples)
            if rule is RULES[0] and ruling.verdict == "refused":
                raise _breach(part.label, rule, f"it refused every run: {ruling.reason}")
            if rule is ASYNCHRONOUS:
                ruling = _with_advice(ruling, "asynchronous", examples)
            elif rule is SEVERAL_OBJECTIVES:
                ruling = _with_advice(ruling, "several_objectives", examples)
            yield ruling


def _ruling(part: Part, rule: Rule, examples: int) -> Ruling:
    share = max(examples // len(rule.variants), examples // 3, 1)
    remarks = [each for variant in rule.variants for each in _search(part, rule, variant, share)]
    if all(isinstance(each, Refused) for each in remarks):
        return Ruling(part, rule, "refused", str(remarks[0]))
    if doubts := [each for each in remarks if isinstance(each, Doubt)]:
        return Ruling(part, rule, "doubt", str(doubts[0]))
    return Ruling(part, rule, "ok", rule.promise)


def _with_advice(ruling: Ruling, flag: str, examples: int) -> Ruling:
    """The ruling, with a word on whether the class attribute `flag` is safe, or could be added."""
    part, rule, verdict, reason = ruling
    declared = getattr(part.build(), flag, None)
    if verdict == "ok":
        advice = f"`{flag} = True` is safe" if declared else "it needs no declaration"
        return ruling._replace(reason=f"{reason}; {advice}")
    # Of all parts, only a constraint handling has to declare that it serves several objectives.
    needed = rule is ASYNCHRONOUS or part.slot == "constraint_handling"
    if declared is not None or verdict != "refused" or not needed:
        return ruling
    lacks = f"it does not declare `{flag}: ClassVar[bool] = True`"
    members = {flag: True, "__slots__": (), "__module__": part.cls.__module__}
    declaring = attrs.evolve(part, source=type(part.cls.__name__, (part.cls,), members))
    try:
        trial = _ruling(declaring, rule, examples)
    except AssertionError as breach:
        fault = str(breach).splitlines()[1]
        return ruling._replace(reason=f"{lacks}, and must not: {fault}")
    if trial.verdict == "refused":  # for a reason that the declaration does not change
        return ruling
    if trial.verdict == "doubt":
        return ruling._replace(reason=f"{lacks}, which may be unsafe: {trial.reason}")
    condition = " if its keys rank by points.objectives" if rule is SEVERAL_OBJECTIVES else ""
    return ruling._replace(reason=f"{lacks}, which could be added{condition}")


def _declared(component: Any, slot: str) -> Part:
    try:
        (part,) = (part for part in Config(_settings(component, slot)).parts if part.slot == slot)
    except ConfigError as error:
        if isinstance(component, Mapping):
            _declared(component["name"], slot)
            raise  # it loads without them, so the caller's options are at fault
        raise _breach(f"the {slot} component", DECLARATION, str(error)) from error
    return part


def _settings(component: Any, slot: str) -> dict[str, Any]:
    """The config that puts the component in its slot. A dotted option becomes a key of its own."""
    if not isinstance(component, Mapping) or slot in LIST_SLOTS:
        return {slot: component}
    dotted = {f"{slot}.{key}": value for key, value in component.items() if "." in key}
    return {slot: {key: value for key, value in component.items() if "." not in key}, **dotted}


def _search(part: Part, rule: Rule, variant: Draws, examples: int) -> list[Remark]:
    """Raise if a case breaks the rule. Otherwise return the remark on each case that was tried."""
    draws = {**ORDINARY, **variant, "part": st.just(part)}
    if part.slot == "constraint_handling":  # it is asked nothing otherwise
        draws["constrained"] = st.just(True)
    remarks: list[Remark] = []
    failures: list[tuple[Case, Exception]] = []

    def attempt(case: Case) -> None:
        try:
            rule.test(case)
            remarks.append(None)
        except (Refused, Doubt) as remark:
            remarks.append(remark)
        except Exception as error:
            failures[:] = [(case, error)]
            raise _Failed from None

    try:
        _for_examples(attempt, st.builds(Case, **draws), examples)
    except (_Failed, hypothesis.errors.Flaky):  # stray randomness makes a failure come and go
        case, error = failures[0]
        fault = f"{_described(error, part)}\nMinimal case: {case}"
        raise _breach(part.label, _blamed(rule, error), fault) from error
    return remarks


def _for_examples(test: Callable[[Case], None], cases: st.SearchStrategy[Case], count: int) -> None:
    def short(case: Case) -> None:  # hypothesis parses the source of a test at each call
        test(case)

    settings = hypothesis.settings(
        max_examples=count,
        database=None,
        deadline=None,
        phases=[Phase.generate, Phase.shrink],
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
        verbosity=hypothesis.Verbosity.quiet,
    )
    hypothesis.seed(0)(settings(hypothesis.given(cases)(short)))()


class _Failed(Exception):
    """One kind of failure for hypothesis to shrink, whatever the component raised."""


def _blamed(rule: Rule, error: Exception) -> Rule:
    """The rule that an error breaks. The engine guards the box and inputs under every rule."""
    if isinstance(error, PluginError):
        if "read-only" in str(error):
            return INPUTS
        if "outside the box" in str(error):
            return BOX
    return rule


def _described(error: Exception, part: Part) -> str:
    cause = error.__cause__ if isinstance(error, PluginError) and error.__cause__ else error
    plain = isinstance(cause, AssertionError | PluginError | ConfigError) and cause.args
    text = str(cause) if plain else f"{type(cause).__name__}: {cause}"
    files = {getattr(inspect.getmodule(each.source), "__file__", None) for each in part.family()}
    own = [frame for frame in traceback.extract_tb(cause.__traceback__) if frame.filename in files]
    return text + (f"\nAt {own[-1].filename}:{own[-1].lineno}: {own[-1].line}" if own else "")


def _breach(label: str, rule: Rule, fault: str) -> AssertionError:
    return AssertionError(f"{label} breaks the rule {rule.name!r}: {rule.promise}.\n{fault}")
