"""Make every public call on a fit and on what it returns, finding the calls by inspection."""

import hashlib
import inspect
import io
import traceback
import warnings
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from types import FunctionType
from unittest.mock import patch

import matplotlib.pyplot as plt
from matplotlib.figure import Figure
from PIL import Image

import bayespsych as bp
from bayespsych.methods import Plot
from tests.kinds import soundness
from tests.kinds.arguments import FUNCTIONS, OPTIONS, REQUIRED, Case

# Inputs and bookkeeping that a fit carries. Their own methods are not results of the fit.
NOT_RESULTS = {"Responses", "Ratings", "Design", "Layout", "Versions", "Coding", "Population"}
BOOKKEEPING = {"options", "setup", "record", "comparer"}


def is_ours(kind):
    return kind.__module__.partition(".")[0] == "bayespsych"


def is_refusal(member):
    """Whether it stands in the place of an inherited member, whatever that takes."""
    return getattr(getattr(member, "fget", member), "refuses", False)


def members(thing):
    """Each public attribute's name, and that name with the class that defines it. Constructors are left out."""
    found = {name: f"{type(thing).__name__}.{name}" for name in getattr(thing, "__dataclass_fields__", ())}
    for kind in filter(is_ours, reversed(type(thing).__mro__)):
        for name, member in vars(kind).items():
            if not isinstance(member, classmethod | staticmethod) and not is_refusal(member):
                found[name] = f"{kind.__name__}.{name}"
    return {
        name: found[name]
        for name in sorted(found)
        if name[0] != "_" or name == "_repr_html_"
        if not (isinstance(thing, bp.Fit) and name in BOOKKEEPING)
    }


def calls(thing, name, case):
    """Each call of one member: how it is written, and a function that makes it."""
    if not isinstance(inspect.getattr_static(thing, name), FunctionType | Plot):
        yield name, lambda: getattr(thing, name)
        return
    method = getattr(thing, name)
    if is_refusal(method):
        yield f"{name}()", method
        return
    parameters = inspect.signature(method).parameters
    takes_any = any(p.kind is p.VAR_KEYWORD for p in parameters.values())
    choices = OPTIONS[name](case) if name in OPTIONS else []
    # Methods of one name differ between classes.
    for options in [choice for choice in choices if takes_any or set(choice) <= set(parameters)] or [{}]:
        positional, named = [], dict(options)
        for p in parameters.values():
            if p.default is p.empty and p.kind is not p.VAR_KEYWORD and p.name not in options:
                assert p.name in REQUIRED, f"{name}() needs {p.name!r}: add it to arguments.REQUIRED."
                if p.kind is p.VAR_POSITIONAL:
                    positional = REQUIRED[p.name](case)
                else:
                    named[p.name] = REQUIRED[p.name](case)
        shown = (f"{k}={v!r}" if isinstance(v, str | int | float) else f"{k}=..." for k, v in options.items())
        yield f"{name}({', '.join(shown)})", lambda a=positional, k=named: method(*a, **k)


@dataclass
class Walk:
    """Every call on one fit, and its outcome.

    Attributes
    ----------
    wanted : callable
        Whether to make a call, given as it is written, such as ``fit.check().pairs``.
    draws_reports : bool
        Whether a report's figures are drawn. Most are the plots over again.
    results, refusals : dict
        By call. A plot's result is its text.
    members : dict
        By call, what it calls, as ``Class.name``.
    """

    fit: bp.Fit
    case: Case
    wanted: object
    draws_reports: bool = True
    results: dict = field(default_factory=dict)
    refusals: dict = field(default_factory=dict)
    members: dict = field(default_factory=dict)
    faults: list = field(default_factory=list)
    followed: set = field(default_factory=set)

    def __post_init__(self):
        self._follow(self.fit, "fit")
        for name, (needs, function) in FUNCTIONS.items():
            if needs in dir(self.fit):
                self._call(f"{name}(fit)", name, lambda f=function: f(self.fit, self.case))

    def _follow(self, thing, path):
        self.followed.add(type(thing))
        for name, member in members(thing).items():
            for written, call in calls(thing, name, self.case):
                self._call(f"{path}.{written}", member, call)
        self._call(f"{path}.__repr__()", f"{type(thing).__name__}.__repr__", lambda: repr(thing))

    def _call(self, written, member, call):
        if not self.wanted(written):
            return
        self.members[written], found, value = member, [], None
        with warnings.catch_warnings(record=True) as raised, self._unrendered(found):
            warnings.simplefilter("always")
            warnings.simplefilter("ignore", bp.MeasurementWarning)
            try:
                value = call()
            except (bp.DataError, bp.ModelError) as refusal:
                self.refusals[written] = str(refusal)
                found += soundness.text_faults(str(refusal))
            except Exception as error:
                found.append(f"raises {error!r:.200} at {_place(error)}")
            else:
                found += soundness.faults(value, member, self.case.fit)
                self.results[written] = soundness.text_of(value) if soundness.figures_of(value) else value
        found += {f"warns {w.message!r:.200} at {Path(w.filename).name}:{w.lineno}" for w in raised}
        self.faults += [f"{written} {fault}" for fault in found]
        plt.close("all")
        kind = type(value)
        known = kind in self.followed or kind.__name__ in NOT_RESULTS or isinstance(value, bp.Fit)
        if is_ours(kind) and not known:
            self._follow(value, written)

    @contextmanager
    def _unrendered(self, found):
        """A report's figures are examined, and not turned into pixels, which would be most of the cost."""
        blank = Figure()
        examined = [blank]

        def examine(figure, file, **_):
            if figure not in examined:
                examined.append(figure)
                found.extend(soundness.figure_faults(figure))
            file.write(soundness.text_of(figure).encode())

        def as_pixels(figure):
            examine(figure, text := io.BytesIO())
            return Image.frombytes("L", (32, 1), hashlib.sha256(text.getvalue()).digest())

        with ExitStack() as patches:
            patches.enter_context(patch("bayespsych.plots.pictures.rendered", as_pixels))
            patches.enter_context(patch.object(Figure, "savefig", examine))
            if not self.draws_reports:
                undrawn = property(lambda _: lambda: blank, lambda *_: None)
                patches.enter_context(patch.object(bp.report.Figure, "draw", undrawn, create=True))
            yield


def _place(error):
    frames = traceback.extract_tb(error.__traceback__)
    last = ([frame for frame in frames if "bayespsych" in Path(frame.filename).parts] or frames)[-1]
    return f"{Path(last.filename).name}:{last.lineno}"
