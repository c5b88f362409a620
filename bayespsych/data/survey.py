"""Which columns say how a sample was drawn."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import Any, Self

from bayespsych.data.sheet import Sheet
from bayespsych.data.table import matching, plain_weights, several
from bayespsych.errors import DataError, listing, require_known

LONELY = ("refuse", "merge", "certain")
COUNTRIES = ("CNT", "IDCNTRY")
# The name of the design that `SurveyWeights.columns` wrote into a table.
WRITTEN = "written"
IGNORED = "No survey weights were used, as asked."


@dataclass(frozen=True)
class Survey:
    """A survey's design, as the names of its columns. Give it to a reader as ``survey=``.

    Name the weight and at most one source of variance. With the weight alone, people are the sampling units.

    Parameters
    ----------
    weight : str, optional
        The full-sample weight. Without one, people count equally.
    strata, psu : str, optional
        Strata, and the primary sampling units within them, such as schools. Either may be given alone.
    lonely : {"refuse", "merge", "certain"}
        What becomes of a stratum with one unit: it is refused, joins the next stratum, or adds no variance.
    jk_zone, jk_rep : str, optional
        Jackknife zones, and each person's half of the zone (0 or 1). A zone's replicate doubles half 1.
    full_jackknife : bool
        Give each zone a second replicate, which doubles half 0.
    replicates : names or patterns, optional
        Replicate weights, each a whole weight.
    fay, factor : float, optional
        With `replicates`, one of these: Fay's coefficient (0 for plain balanced repeated replication), or the
        factor on the replicates' summed squared differences from the full-sample estimate.
    within : str or list of str, optional
        Columns that tell separately sampled countries or years apart. By default it is ``CNT`` or ``IDCNTRY``
        if the file has one.

    Examples
    --------
    >>> Survey.timss() == Survey("TOTWGT", jk_zone="JKZONE", jk_rep="JKREP", full_jackknife=True)
    True
    """

    weight: str | None = None
    _: KW_ONLY
    strata: str | None = None
    psu: str | None = None
    lonely: str = "refuse"
    jk_zone: str | None = None
    jk_rep: str | None = None
    full_jackknife: bool = False
    replicates: str | Sequence[str] | None = None
    fay: float | None = None
    factor: float | None = None
    within: str | Sequence[str] | None = None

    def __post_init__(self) -> None:
        for name in ("weight", "strata", "psu", "jk_zone", "jk_rep"):
            if not isinstance(value := getattr(self, name), str | None):
                raise DataError(f"{name}= is the name of one column, not a {type(value).__name__}.")
        require_known(self.lonely, LONELY, "choice of lonely=", DataError)
        replicated, scales = bool(several(self.replicates)), 2 - [self.fay, self.factor].count(None)
        if sum(map(bool, [self.strata or self.psu, self.jk_zone or self.jk_rep, replicated])) > 1:
            raise DataError(
                "A survey has one source of variance: strata= and psu=, jk_zone= and jk_rep=, or replicates=."
            )
        if bool(self.jk_zone) != bool(self.jk_rep) or (self.full_jackknife and not self.jk_zone):
            raise DataError("A jackknife needs both jk_zone= and jk_rep=.")
        if scales != replicated or (replicated and not self.weight):
            raise DataError(
                "replicates= goes with weight= and with either fay= (0.5 in PISA) or factor= (1 in NAEP). "
                "The survey's technical report gives the number."
            )
        if self.fay is not None and not (isinstance(self.fay, Real) and 0 <= self.fay < 1):
            raise DataError(f"fay= is a number from 0 to below 1; it is {self.fay!r}.")
        if self.factor is not None and not (isinstance(self.factor, Real) and 0 < self.factor < 1e6):
            raise DataError(f"factor= is a positive number; it is {self.factor!r}.")

    @classmethod
    def pisa(cls, **changes: Any) -> Self:
        """PISA's students: ``W_FSTUWT``, and Fay replicates ``W_FSTURWT1`` (before 2015, ``W_FSTR1``) to 80."""
        ready: dict[str, Any] = {"weight": "W_FSTUWT", "replicates": "W_FST*R*[0-9]", "fay": 0.5}
        return cls(**ready | changes)

    @classmethod
    def timss(cls, **changes: Any) -> Self:
        """TIMSS's students: ``TOTWGT``, ``JKZONE`` and ``JKREP``. Up to 2011, give ``full_jackknife=False``."""
        ready: dict[str, Any] = {
            "weight": "TOTWGT",
            "jk_zone": "JKZONE",
            "jk_rep": "JKREP",
            "full_jackknife": True,
        }
        return cls(**ready | changes)

    @classmethod
    def pirls(cls, **changes: Any) -> Self:
        """PIRLS's students, whose columns are those of `timss`."""
        return cls.timss(**changes)

    @classmethod
    def named(cls, name: str, **changes: Any) -> Self:
        """A ready design: "pisa", "timss" or "pirls", or "timss-half" or "pirls-half" for the half jackknife."""
        names = ["pisa", "timss", "pirls", "timss-half", "pirls-half"]
        require_known(name.lower(), names, "ready survey", DataError)
        study, half, _ = name.lower().partition("-")
        return getattr(cls, study)(**({"full_jackknife": False} if half else {}) | changes)

    def samples_in(self, table: Sheet) -> list[str]:
        """The columns of `within`."""
        if self.within is None:
            return [name for name in table.columns if name.upper() in COUNTRIES][:1]
        return [*map(table.spelling, several(self.within))]

    def replicates_in(self, table: Sheet) -> list[str]:
        """The columns of `replicates`."""
        if not (wanted := several(self.replicates)):
            return []
        weight = table.spelling(self.weight)
        return [name for name in matching(wanted, table.columns, "column in replicates=") if name != weight]

    def columns_in(self, table: Sheet) -> list[str]:
        """Every column of the design, as the table spells it."""
        single = filter(None, [self.weight, self.strata, self.psu, self.jk_zone, self.jk_rep])
        names = [*map(table.spelling, single), *self.replicates_in(table), *self.samples_in(table)]
        return list(dict.fromkeys(names))


def declared(survey: Any, table: Sheet) -> Survey | None:
    """What a reader was given as ``survey=``. A table that plainly holds weights needs an answer."""
    if survey is None and (found := plain_weights(table.columns)):
        names = {name.upper() for name in table.columns}
        signs = {"W_FSTUWT": "pisa", "JKZONE": "timss", "SURVEY_PSU": WRITTEN, "SURVEY_FACTOR": WRITTEN}
        ready = [name for column, name in signs.items() if column in names]
        own = f"survey={ready[0]!r}, or a design of your own" if ready else "its design"
        raise DataError(
            f"The survey weights {listing(found)} are in {table.name}, and figures that ignore them do not "
            f"describe the population. Give {own} (a bp.Survey, with weight={found[0]!r}). To describe only the "
            "sample, give survey=False."
        )
    if not isinstance(survey, Survey | str | None) and survey is not False:
        raise DataError(
            f"survey= takes a bp.Survey, a ready one's name such as 'pisa', or False, not {survey!r}."
        )
    if isinstance(survey, str):
        return _written(table) if survey == WRITTEN else Survey.named(survey)
    return survey or None


def _written(table: Sheet) -> Survey:
    if not {"survey_psu", "survey_factor"} & set(table.columns):
        raise DataError(
            f"survey={WRITTEN!r} is for scores that bayespsych wrote with their design, and {table.name} has "
            "none, or joins samples of unlike designs. Describe the design with a bp.Survey."
        )
    shared: dict[str, Any] = {"weight": "survey_weight", "within": "survey_sample"}
    if "survey_psu" in table.columns:
        return Survey(**shared, strata="survey_stratum", psu="survey_psu", lonely="certain")
    factor = float(table.numbers("survey_factor")[0])
    if "survey_zone" in table.columns:
        return Survey(**shared, jk_zone="survey_zone", jk_rep="survey_half", full_jackknife=factor < 1)
    return Survey(**shared, replicates="survey_rep*", factor=factor)
