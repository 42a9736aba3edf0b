"""What a study found, and what to bear in mind, in plain sentences."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from diffolve.config.references import is_reference
from diffolve.study.layout import BASELINE, WHOLE_PATH
from diffolve.study.report.words import (
    counted,
    evidence,
    listed,
    not_run_here,
    outcome,
    p_clause,
    reference,
    subject,
    with_failures,
)
from diffolve.study.statistics.analysis import Analysis
from diffolve.study.statistics.comparisons import Row, strongest
from diffolve.study.statistics.variation import NOISE

_MOST_SENTENCES = 10
_MOST_ERRORS = 3
_RETRY = "If the cause has passed, repeat them with --retry-failed."


def title(analysis: Analysis) -> str:
    layout = analysis.layout
    if layout.design != "variants" and layout.factors:
        return "Ablation study"
    return "Comparison of algorithms" if len(layout.variants) > 1 else "Study of one algorithm"


def description(analysis: Analysis) -> str:
    layout = analysis.layout
    budgets = sorted({problem.budget for problem in layout.problems})
    budget = f"{budgets[0]:,}" + (f" to {budgets[-1]:,}" if len(budgets) > 1 else "")
    has_reference = layout.design == "variants" or (layout.factors and layout.design != "path")
    first = f" The reference is {layout.variants[0].name}." if has_reference else ""
    design = "" if layout.design == "variants" else f"{layout.design} design, "
    measure = " A run's value is the hypervolume of its front." * bool(analysis.sample.references)
    for name in dict.fromkeys(filter(None, (problem.measure for problem in layout.problems))):
        names = [problem.name for problem in layout.problems if problem.measure == name]
        place = "every problem" if len(names) == len(layout.problems) else listed(names)
        measure += (
            f" On {place}, a run's value is the measure {name}, for which lower is better. It has "
            "no curves, targets or anytime score."
        )
    return (
        f"{counted(len(layout.variants), 'variant')} on "
        f"{counted(len(layout.problems), 'problem')}, "
        f"{counted(layout.seeds, 'seed')} each, with {budget} evaluations a run "
        f"({design}{counted(analysis.stored_count, 'run')}).{first}{measure}"
    )


def cautions(analysis: Analysis) -> list[str]:
    """Sentences on what limits the findings, such as failed runs or too few seeds."""
    about_baselines = [*_published(analysis), *_unvarying(analysis)]
    return [*cautions_about_runs(analysis), *about_baselines, *_too_few_seeds(analysis)]


def _unvarying(analysis: Analysis) -> Iterator[str]:
    """A rival with a seed of its own gives one run many times, which the tests take for many."""
    for v, variant in enumerate(analysis.layout.variants):
        curves = analysis.sample.curves[:, v, : analysis.layout.seeds]
        is_constant = (curves == curves[:, :1]).all() and np.isfinite(curves).any()
        is_users_rival = is_reference(variant.algorithm.get("baseline", ""))
        if is_users_rival and is_constant and analysis.layout.seeds > 1:
            yield (
                f"The curves of {variant.name} are the same for every seed. If it ignores its "
                "seed, its tests rest on one run."
            )


def _published(analysis: Analysis) -> Iterator[str]:
    layout, ranking = analysis.layout, analysis.ranking
    if text := not_run_here(layout):
        text += (
            " Published results are taken on trust, with their budget and rounding, and have no "
            "curves, speed or anytime score."
        )
        if any(0 < len(each.published) < len(layout.problems) for each in layout.variants):
            blocks = counted(ranking.blocks if ranking else 0, "problem")
            text += f" Mean ranks rest on the {blocks} on which every variant has runs."
        yield text.lstrip()


def cautions_about_runs(analysis: Analysis) -> list[str]:
    layout, runs, notes = analysis.layout, analysis.runs, []
    if (stored := analysis.stored_count) < layout.run_count:
        notes.append(
            f"The study is unfinished: {stored:,} of {layout.run_count:,} runs are stored."
        )
    errors = Counter(run["failure"].splitlines()[0] for run in analysis.failures)
    if errors:
        notes.append(failures(errors))
    empty = int(analysis.sample.valueless.sum()) - errors.total()
    if empty:
        notes.append(f"{counted(empty, 'run')} failed to find any value, ranking last. {_RETRY}")
    infeasible = sum(row["infeasible"] for row in analysis.performance) - empty
    if infeasible:
        notes.append(
            f"{counted(infeasible, 'run')} found no feasible point. "
            "Such runs rank after all feasible ones, by their violation."
        )
    fronts = {layout.problems[p].name for p in analysis.sample.references}
    zeros = [run["problem"] for run in runs if run["feasible"] and run["fun"] == 0]
    if short := [name for name in zeros if name in fronts]:
        notes.append(
            f"{counted(len(short), 'run')} on {listed([*dict.fromkeys(short)])} found no point "
            "better than the reference point in all objectives. Such runs tie at 0."
        )
    beaten = [
        f"{row['problem']} ({row['errors_from']!r} against {row['optimum']!r})"
        for row in analysis.problems
        if row["optimum_beaten"]
    ]
    if beaten:
        notes.append(
            f"Runs beat the stated optimum of {listed(beaten)}. It may be wrong or rounded, or "
            "noise or the tolerance of an equality may let runs pass it. Errors there count from "
            "the best value found, and no run counts as solved."
        )
    return notes


def failures(errors: Counter[str]) -> str:
    causes = "; ".join(f"{text} ({n}×)" for text, n in errors.most_common(_MOST_ERRORS))
    return f"{counted(errors.total(), 'run')} failed, ranking last: {causes}. {_RETRY}"


def _too_few_seeds(analysis: Analysis) -> Iterator[str]:
    if hopeless := sum(row["too_few_seeds"] for row in analysis.comparisons):
        yield (
            f"There are too few seeds to tell in {hopeless:,} of {len(analysis.comparisons):,} "
            "comparisons: even winning every time might not pass the correction for "
            f"{counted(analysis.tests, 'test')}. Use at least {analysis.seeds_needed} seeds, and "
            "more to find small effects."
        )


def findings(analysis: Analysis) -> list[str]:
    return [
        *_path(analysis),
        *_variation(analysis),
        *_levels(analysis),
        *_differences(analysis, analysis.speed_overall),
        *_interactions(analysis),
        *_friedman(analysis),
        *_ties(analysis),
    ]


def _path(analysis: Analysis) -> Iterator[str]:
    if len(analysis.path) > 1 and analysis.path[0]["share"] is not None:
        shown = {row["factor"] for row in analysis.overall if row["verdict"] != "inconclusive"}
        steps = [
            f"{step['factor']} ({step['share']:z.0%}"
            f"{'' if step['factor'] in shown else ', inconclusive'})"
            for step in analysis.path
        ]
        yield (
            "In the order of the path, the gap in standing between base and target divides among "
            f"{listed(steps, len(steps))}. Standing counts how often runs win, not by how much."
            + with_failures(analysis)
        )


def _variation(analysis: Analysis) -> Iterator[str]:
    shares = {row["term"]: row["share"] for row in analysis.variation if row["problem"] is None}
    real = {row["factor"] for row in analysis.comparisons if row["verdict"] != "inconclusive"}
    terms = sorted(shares.keys() - {NOISE}, key=lambda term: (-shares[term], term))
    if real & shares.keys():
        named = [f"{term} explains an estimated {shares[term]:.0%}" for term in terms[:1]]
        named += [f"{term} {shares[term]:.0%}" for term in terms[1:4] if shares[term] >= 0.005]
        yield (
            f"Of the variation in the runs' ranks, {listed(named)}; "
            f"{shares[NOISE]:.0%} is down to the seed.{with_failures(analysis)}"
        )


def _levels(analysis: Analysis) -> Iterator[str]:
    if not analysis.overall:
        yield "No level can be compared with a reference."
        return
    yield from _differences(analysis, analysis.overall)
    if rest := [subject(row) for row in analysis.overall if not analysis.differs(row)]:
        yield (
            f"The comparison is inconclusive for {listed(rest)}. "
            "A difference is neither shown nor ruled out: see the intervals."
        )


def _differences(analysis: Analysis, overall: list[Row]) -> Iterator[str]:
    told = [row for row in overall if analysis.differs(row)]
    yield from (_sentence(analysis, row) for row in strongest(told, _MOST_SENTENCES))
    if len(told) > _MOST_SENTENCES:
        more = counted(len(told) - _MOST_SENTENCES, "more level")
        yield f"Differences were also found for {more}; the tables list all."


def _sentence(analysis: Analysis, row: Row) -> str:
    several = len(analysis.layout.problems) > 1
    scope = " overall" * several
    if row["measure"] == "speed":
        solved = counted(len(analysis.by_problem(row)), "problem")
        scope = " in reaching the target" + f", over the {solved} that some run solved" * several
    if row["verdict"] == "inconclusive":
        text = f"{subject(row)} against {reference(row)} is inconclusive"
    else:
        text = f"{subject(row)} is {outcome(row, row['verdict'])} than {reference(row)}"
    text += f"{scope}: {evidence(row)}."
    where = []
    for verdict in ("better", "worse") if several else ():
        names = [each["problem"] for each in analysis.by_problem(row) if each["verdict"] == verdict]
        if names:
            everywhere = len(names) == len(analysis.layout.problems)
            place = "every problem" if everywhere else listed(names)
            where.append(f"{outcome(row, verdict)} on {place}")
    if where:
        text += f" It is {', but '.join(where)}."
    resting = [each["problem"] for each in analysis.by_problem(row) if each["rests_on_failures"]]
    if row["rests_on_failures"] or resting:
        which = "This verdict" if row["rests_on_failures"] else f"The verdict on {listed(resting)}"
        text += f" {which} rests on failed runs. {_RETRY}"
    return text[0].upper() + text[1:] if row["factor"] in (BASELINE, WHOLE_PATH) else text


def _interactions(analysis: Analysis) -> Iterator[str]:
    for row in analysis.interactions:
        if row["significant"]:
            yield (
                f"{row['factor']} and {row['other']} interact ({p_clause(row['p_adjusted'])}): "
                "the effect of one depends on the other, so their separate effects are averages."
                + with_failures(analysis)
            )


def _friedman(analysis: Analysis) -> Iterator[str]:
    friedman, variants = analysis.friedman, analysis.variants
    if friedman and friedman["significant"]:
        yield (
            f"Over {friedman['blocks']:,} problems, the {len(variants):,} variants do not all rank "
            f"alike (Friedman's test, {p_clause(friedman['p_adjusted'])}). That test does not say "
            f"which of them differ.{with_failures(analysis)}"
        )


def _ties(analysis: Analysis) -> Iterator[str]:
    sample = analysis.sample
    tied = [
        problem.name
        for problem, order, error, present in zip(
            analysis.layout.problems, sample.order, sample.error, sample.present, strict=True
        )
        if present.sum() > 1 and not np.ptp(order[present]) and np.isfinite(error[present]).all()
    ]
    if tied:
        other = "evaluations to the target" if analysis.speed_overall else "convergence curves"
        yield (
            f"On {listed(tied)}, every run reached the same value, to the problem's precision, "
            "so final values cannot tell variants apart there."
            + f" See the {other}."
            * bool(sample.has_curve.any())
        )
