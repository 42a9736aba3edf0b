"""What a study found, and what to bear in mind, in plain sentences."""

from collections import Counter
from collections.abc import Iterator

from diffolve.study.report.words import counted, listed, p_clause, rival, subject
from diffolve.study.statistics.analysis import Analysis
from diffolve.study.statistics.comparisons import Row, strongest
from diffolve.study.statistics.variation import NOISE

_MOST_SENTENCES = 10
_MOST_ERRORS = 3


def description(analysis: Analysis) -> str:
    layout = analysis.layout
    budgets = sorted({problem.budget for problem in layout.problems})
    budget = f"{budgets[0]:,}" + (f" to {budgets[-1]:,}" if len(budgets) > 1 else "")
    crossed = layout.factors and layout.design != "path"
    reference = f" The reference is {layout.variants[0].name}." if crossed else ""
    return (
        f"{counted(len(layout.variants), 'variant')} on "
        f"{counted(len(layout.problems), 'problem')}, "
        f"{counted(layout.seeds, 'seed')} each, with {budget} evaluations a run "
        f"({layout.design} design, {counted(len(analysis.runs), 'run')}).{reference}"
    )


def cautions(analysis: Analysis) -> list[str]:
    """What limits the findings."""
    layout, runs, notes = analysis.layout, analysis.runs, []
    if len(runs) < layout.run_count:
        notes.append(
            f"The study is unfinished: {len(runs):,} of {layout.run_count:,} runs are stored."
        )
    errors = Counter(run["failure"].splitlines()[0] for run in analysis.failures)
    if errors:
        causes = "; ".join(f"{text} ({n}×)" for text, n in errors.most_common(_MOST_ERRORS))
        notes.append(f"{counted(errors.total(), 'run')} failed, ranking last: {causes}.")
    infeasible = sum(row["infeasible"] for row in analysis.performance)
    if infeasible:
        notes.append(
            f"{counted(infeasible, 'run')} found no feasible point with a value. "
            "Such runs rank after all feasible ones, by their violation."
        )
    hopeless = sum(row["too_few_seeds"] for row in analysis.comparisons)
    if hopeless:
        notes.append(
            f"There are too few seeds to tell in {hopeless:,} of {len(analysis.comparisons):,} "
            "comparisons: even winning every time would not pass the correction for "
            f"{counted(analysis.tests, 'test')}. Use at least {analysis.seeds_needed} seeds, and "
            "more to find small effects."
        )
    return notes


def findings(analysis: Analysis) -> list[str]:
    return [
        *_path(analysis),
        *_variation(analysis),
        *_levels(analysis),
        *_interactions(analysis),
        *_ranking(analysis),
        *_ties(analysis),
    ]


def _path(analysis: Analysis) -> Iterator[str]:
    if len(analysis.path) > 1 and analysis.path[0]["share"] is not None:
        steps = [f"{step['factor']} ({step['share']:.0%})" for step in analysis.path]
        yield (
            "In the order of the path, the gap between base and target divides among "
            f"{listed(steps, len(steps))}."
        )


def _variation(analysis: Analysis) -> Iterator[str]:
    shares = {row["term"]: row["share"] for row in analysis.variation if row["problem"] is None}
    real = {row["factor"] for row in analysis.comparisons if row["verdict"] != "inconclusive"}
    terms = sorted(shares.keys() - {NOISE}, key=lambda term: (-shares[term], term))
    if real & shares.keys():
        named = [f"{term} explains {shares[term]:.0%}" for term in terms[:1]]
        named += [f"{term} {shares[term]:.0%}" for term in terms[1:4] if shares[term] >= 0.005]
        yield (
            f"Of the variation between runs, {listed(named)}; "
            f"{shares[NOISE]:.0%} is down to the seed."
        )


def _levels(analysis: Analysis) -> Iterator[str]:
    if not analysis.overall:
        yield "No level can be compared with a reference."
        return
    told = [
        row
        for row in analysis.overall
        if row["verdict"] != "inconclusive" or set(analysis.tally(row)) != {"inconclusive"}
    ]
    rest = [subject(row) for row in analysis.overall if row not in told]
    yield from (_sentence(analysis, row) for row in strongest(told, _MOST_SENTENCES))
    if len(told) > _MOST_SENTENCES:
        more = counted(len(told) - _MOST_SENTENCES, "more level")
        yield f"Differences were also found for {more}; the tables list all."
    if rest:
        yield (
            f"No difference from the reference was found for {listed(rest)}. "
            "That does not show that there is none: see the intervals."
        )


def _sentence(analysis: Analysis, row: Row) -> str:
    several = len(analysis.layout.problems) > 1
    name = subject(row)
    # Rounded as in the tables.
    won, low, high = (f"{round(a, 2):.0%}" for a in (row["effect"], *row["effect_interval"]))
    if row["verdict"] == "inconclusive":
        text = f"{name} shows no overall difference from {rival(row)}"
    else:
        text = f"{name} is {row['verdict']} than {rival(row)}{' overall' * several}"
    text += (
        f": it wins {won} of pairs of runs "
        f"(interval {low} to {high}, {p_clause(row['p_adjusted'])})."
    )
    where = []
    for verdict in ("better", "worse") if several else ():
        names = [each["problem"] for each in analysis.by_problem(row) if each["verdict"] == verdict]
        if names:
            everywhere = len(names) == len(analysis.layout.problems)
            where.append(f"{verdict} on {'every problem' if everywhere else listed(names)}")
    if where:
        text += f" It is {', but '.join(where)}."
    return text if " = " in name else text[0].upper() + text[1:]


def _interactions(analysis: Analysis) -> Iterator[str]:
    for row in analysis.interactions:
        if row["significant"]:
            yield (
                f"{row['factor']} and {row['other']} interact ({p_clause(row['p_adjusted'])}): "
                "the effect of one depends on the other, so their separate effects are averages."
            )


def _ranking(analysis: Analysis) -> Iterator[str]:
    if analysis.friedman and analysis.friedman["significant"]:
        best = min(analysis.variants, key=lambda row: row["mean_rank"])
        quickest = max(analysis.variants, key=lambda row: row["anytime"])
        yield (
            f"The best mean rank, {best['mean_rank']:.1f} of {len(analysis.variants)}, belongs to "
            f"{best['variant']} (Friedman's test of all variants: "
            f"{p_clause(analysis.friedman['p_adjusted'])}). The best anytime score, "
            f"{quickest['anytime']:.2f}, belongs to "
            f"{'it too' if quickest is best else quickest['variant']}."
        )


def _ties(analysis: Analysis) -> Iterator[str]:
    sample = analysis.sample
    solved = [
        problem.name
        for problem, error, present, tolerance in zip(
            analysis.layout.problems, sample.error, sample.present, sample.tolerance, strict=True
        )
        if present.sum() > 1 and (abs(error[present]) <= tolerance).all()
    ]
    if solved:
        yield (
            f"On {listed(solved)}, every run reached the same value, to the study's precision. "
            "Only the anytime score, or a smaller budget, can tell variants apart there."
        )
