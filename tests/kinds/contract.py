"""What every kind of fit must do."""

import gc
import re
import tempfile
import warnings
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import pytest
from threadpoolctl import threadpool_limits

import bayespsych as bp
from tests.families import SLIPPING
from tests.kinds import soundness
from tests.kinds.arguments import Case
from tests.kinds.cheap_draws import cheap_draws
from tests.kinds.table import ID, KINDS
from tests.kinds.walk import Walk

SAMPLER = {"seed": 1, "draws": 15, "chains": 2, "progress": False}
# Calls that cost much, and that read only what cheaper calls return.
OUTPUTS = re.compile(r"\.(plot\w*|report|save|_repr_html_|__repr__)\(|az\.|bp\.(summarize|report)")
MAIN_TABLES = {
    "fit.summary()",
    "fit.notes()",
    "fit.title",
    "fit.priors",
    "fit.posterior",
    "fit.item_table()",
    "fit.scores(data=..., method='eap')",
    "fit.scores(conditional=True)",
    "fit.true_scores()",
    "fit.universe_scores()",
    "fit.dstudy()",
    "fit.error_budget()",
}
# Calls that another call repeats: every kind is saved anyway, and a fit's report holds its scale's.
REPEATS = re.compile(r"\.save\(|\.scale\(\)\.(report|_repr_html_)")
# What tells a fit saved without people from the whole one.
OF_THE_DATA = re.compile(r"fit\.(data|provenance|idata)$")


def is_first_of_its_construct(kind):
    return kind == next(other for other in KINDS if other.split()[0] == kind.split()[0])


@contextmanager
def case_of(kind):
    # Collecting garbage once for a kind, and not as it goes, saves a fifth of the time.
    gc.disable()
    try:
        with (
            cheap_draws(),
            threadpool_limits(1),
            tempfile.TemporaryDirectory() as folder,
            warnings.catch_warnings(),
        ):
            warnings.simplefilter("ignore", bp.MeasurementWarning)
            yield Case(KINDS[kind](**SAMPLER), Path(folder))
    finally:
        gc.enable()


@cache
def outcome(kind):
    """The faults of one kind, the members that answered, and by member a call that was refused.

    Every call is made on the fit. The fit is saved, with and without people, and must give the same again: from
    every call for the first kind of each construct, and from the main tables for the others.
    """
    closely = is_first_of_its_construct(kind)
    with case_of(kind) as case:
        made = Walk(case.fit, case, lambda call: closely or not REPEATS.search(call), draws_reports=closely)
        faults = list(made.faults)
        for people in (True, False):
            path = case.fit.save(case.path(".nc"), people=people)

            def wanted(call, people=people):
                if closely:
                    return not (people and OUTPUTS.search(call))
                return call in MAIN_TABLES

            loaded = Walk(bp.load(path, families=SLIPPING), case, wanted)
            found = [fault for fault in loaded.faults if fault not in made.faults]
            found += differences(made, loaded, people)
            found += [] if people else leaks(loaded, case.folder, path)
            faults += [f"Saved with people={people}: {fault}" for fault in found]
    answered = {made.members[call] for call in made.results}
    return faults, answered, {made.members[call]: call for call in made.refusals}


def differences(made, loaded, people):
    for call, value in loaded.results.items():
        if call not in made.results:
            continue
        if not people and (OUTPUTS.search(call) or OF_THE_DATA.search(call)):
            continue
        if difference := soundness.difference(made.results[call], value):
            yield f"{call} changes: {difference}"
    for call, refusal in loaded.refusals.items():
        if call in made.results and (people or "people=False" not in refusal):
            yield f"{call} is now refused: {refusal}"


def leaks(loaded, folder, path):
    said = {call: soundness.text_of(value) for call, value in (loaded.results | loaded.refusals).items()}
    # Reports' exports too, of either fit, since a report names nobody unless it is asked to.
    said |= {file.name: soundness.text_of(file) for file in (path, *folder.glob("*/**/*.*"))}
    return [f"{call} names a person" for call, text in said.items() if f"{ID}-" in text]


def assert_sound(kind):
    if faults := outcome(kind)[0]:
        pytest.fail("\n".join(faults), pytrace=False)


def never_answered(kinds):
    """The members that some of `kinds` refuse, and that no kind in the whole table answers."""
    refused = {member: call for kind in kinds for member, call in outcome(kind)[2].items()}
    for kind in kinds:
        refused = {member: call for member, call in refused.items() if member not in outcome(kind)[1]}
    for kind in KINDS:
        if refused and kind not in kinds:
            # The refused calls, with any options, and the calls that lead to them.
            stems = [re.sub(r"\(.*?\)", "", call) for call in refused.values()]
            with case_of(kind) as case:
                walk = Walk(case.fit, case, lambda call, stems=stems: _leads_to(call, stems))
            for call in walk.results:
                refused.pop(walk.members[call], None)
    return sorted(refused)


def _leads_to(call, stems):
    return any(f"{stem}.".startswith(re.sub(r"\(.*?\)", "", call) + ".") for stem in stems)
