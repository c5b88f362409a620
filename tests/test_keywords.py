"""An unknown keyword is our error, with the nearest valid name, on everything public."""

import inspect
import pickle
import pydoc
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import bayespsych as bp

pytestmark = pytest.mark.filterwarnings("ignore::bayespsych.MeasurementWarning")


def ours(value):
    return str(getattr(value, "__module__", "")).startswith("bayespsych.")


def callables(name, value):
    if inspect.ismodule(value):
        own = [key for key, each in vars(value).items() if getattr(each, "__module__", "") == value.__name__]
        for key in getattr(value, "__all__", own):
            if not key.startswith("_"):
                yield from callables(f"{name}.{key}", getattr(value, key))
    elif inspect.isclass(value) and not issubclass(value, Exception):
        for key, member in inspect.getmembers(value, inspect.isroutine):
            if ours(member) and callable(member) and (key == "__init__" or not key.startswith("_")):
                yield f"{name}.{key}", member
    elif inspect.isfunction(value):
        yield name, value


def public():
    return dict(callables("bp", bp))


def is_method(name, function):
    return name.split(".")[-2][0].isupper() and not inspect.ismethod(function)


def forwards(function):
    return any(each.kind is each.VAR_KEYWORD for each in inspect.signature(function).parameters.values())


def saved(construct):
    return bp.load(Path(__file__).parent / "fixtures" / f"{construct}-format1.nc")


def test_every_public_callable_names_the_nearest_keyword():
    found = public()
    assert {"bp.IRTFit.scores", "bp.IRTFit.plot_items", "bp.plots.ctt.histograms"} <= set(found)
    for name, function in found.items():
        assert function.checks_keywords, name
        # A plot method needs a real fit, which the next test gives it.
        if not forwards(function) and ".plot_" not in name:
            last = [*inspect.signature(function).parameters][is_method(name, function) :][-1:]
            near = last and len(last[0]) > 2
            with pytest.raises(bp.ModelError, match=f"Did you mean '{last[0]}'" if near else "no keyword"):
                function(
                    *[SimpleNamespace()][: is_method(name, function)],
                    **{f"{last[0]}_" if near else "nonsense": 1},
                )


@pytest.mark.parametrize("construct", ["ctt", "two-scales", "gstudy", "irt", "link"])
def test_every_plot_of_a_fit_refuses_what_it_passes_on(construct):
    fit = saved(construct)
    # The plots of DIF would first sample.
    for name in (name for name in dir(fit) if name.startswith("plot_") and name != "plot_dif"):
        parameters = inspect.signature(getattr(fit, name)).parameters.values()
        needed = [None for p in parameters if p.default is p.empty and p.kind is p.POSITIONAL_OR_KEYWORD]
        assert getattr(fit, name).__doc__
        with pytest.raises(bp.ModelError, match=rf"{name}\(\) has no keyword 'axe'.* 'ax(es)?'"):
            getattr(fit, name)(*needed, axe=None)


LSAT, RATINGS = bp.datasets.path("lsat7"), bp.datasets.path("shrout_fleiss")
SCORES = np.arange(30.0), np.arange(30.0) + 1


@pytest.mark.parametrize(
    ("call", "nearest"),
    [
        (lambda: bp.read_responses(LSAT, mising=[9]), "missing"),
        (lambda: bp.read_responses(LSAT, encodng="utf-8"), "encoding"),
        (lambda: bp.read_long(RATINGS, item="rater", revers=[]), "reverse"),
        (lambda: bp.read_long(RATINGS, item="rater", shet=1), "sheet"),
        (lambda: bp.fit_irt(bp.datasets.load("lsat7"), seeed=1), "seed"),
        (lambda: bp.fit_irt(bp.datasets.load("lsat7"), target_acept=0.9), "target_accept"),
        (lambda: bp.fit_ctt(bp.datasets.load("lsat7"), tunes=9), "tune"),
        (lambda: bp.fit_gstudy(RATINGS, "person x rater", tunes=9), "tune"),
        (lambda: bp.fit_gstudy(bp.datasets.load("shrout_fleiss"), "person x rater", seeed=9), "seed"),
        (lambda: bp.classical.icc(RATINGS, mising=[9]), "missing"),
        (lambda: bp.classical.gap(*SCORES, mising=[9]), "missing"),
        (lambda: saved("irt").scale(mean=500, sd=50, cutts={}), "cuts"),
        (lambda: bp.ItemBank.read(LSAT, encodng="utf-8"), "encoding"),
        (lambda: saved("irt").report("never.html", titel="A"), "title"),
        (lambda: saved("irt").report("never.html", check=False), "checks"),
        (lambda: saved("irt").scale(mean=500, sd=50).scores(probs=0.5), "prob"),
        (lambda: saved("irt").scale(mean=500, sd=50).report("never.html", titel="A"), "title"),
    ],
)
def test_a_keyword_that_is_passed_on_is_refused_in_the_callers_name(call, nearest):
    with pytest.raises((bp.DataError, bp.ModelError), match=f"Did you mean '{nearest}'"):
        call()


def test_the_error_names_the_function_that_was_called_and_is_any_of_the_three():
    for kind in (bp.DataError, bp.ModelError, TypeError):
        with pytest.raises(kind, match=r"^read_responses\(\) has no keyword 'weigths'") as caught:
            bp.read_responses(LSAT, weigths="w")
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


def test_a_mistake_inside_a_users_own_function_stays_a_type_error():
    with pytest.raises(TypeError) as caught:
        bp.pliability(*SCORES, statistic=lambda *_: saved(nonsense=1))
    assert not isinstance(caught.value, bp.ModelError)


def test_signatures_help_and_pickling_are_as_they_were():
    assert "guessing: str = 'item'" in pydoc.render_doc(bp.fit_irt, renderer=pydoc.plaintext)
    assert next(iter(inspect.signature(bp.Design).parameters)) != "args"
    for name, function in public().items():
        if not inspect.ismethod(function) and not name.endswith("__init__"):
            assert pickle.loads(pickle.dumps(function)) is function, name


def test_a_method_that_is_a_plain_function_goes_by_the_methods_name():
    with pytest.raises(bp.ModelError, match=r"^without_small_groups\(\) has no keyword 'x'. It takes none"):
        saved("irt").without_small_groups(x=1)
    assert pickle.loads(pickle.dumps(saved("irt").plot_items)).__name__ == "plot_items"
