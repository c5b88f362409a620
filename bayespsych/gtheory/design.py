"""A G-study design and its effects."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

from bayespsych.errors import ModelError, listing, require_known
from bayespsych.gtheory.notation import Nesting, parse, write

# The facets of an effect, with those that they are nested in.
type Effect = frozenset[str]

RESIDUAL = "residual"
# Results use these as names of their own.
RESERVED = (RESIDUAL, "chain", "draw", "effect", "mean")


@dataclass(frozen=True, init=False, repr=False, eq=False)
class Design:
    """Facets that are crossed or nested, and the effects that they give.

    Parameters
    ----------
    notation : str or Design
        Column names joined by ``x`` (crossed) and ``:`` (the left is nested in the right), with
        parentheses wherever the two meet. A name that holds an operator goes in backticks.

    Attributes
    ----------
    nesting : mapping
        Each facet, the target included, with every facet that it is nested in.
    declared : mapping
        The same as the notation has it, whatever is single.
    single : mapping
        The facets of which the target has only one level, by target; see `with_single`.

    Examples
    --------
    >>> import bayespsych as bp
    >>> bp.Design("person x (rater : task)").effects
    ('person', 'task', 'rater : task', 'person x task', 'residual')
    """

    nesting: Nesting
    single: Mapping[str, Sequence[str]]
    declared: Nesting

    def __init__(self, notation: "str | Design") -> None:
        if isinstance(notation, Design):
            vars(self).update(nesting=notation.nesting, single=notation.single, declared=notation.declared)
            return
        nesting = parse(notation)
        if len(nesting) < 2:
            raise ModelError(
                f"The design {notation!r} has one facet, and needs at least two, as in 'person x item'. "
                "Cross facets with a lower-case x between spaces."
            )
        if taken := [facet for facet in nesting if facet in RESERVED]:
            raise ModelError(f"A facet cannot be called {listing(taken)}. Rename that column.")
        vars(self).update(nesting=nesting, single={}, declared=nesting)

    def with_single(self, single: Mapping[str, Sequence[str]]) -> "Design":
        """The design when each target has one level of some facets, as in ``{"person": ["rater"]}``.

        The scores then vary as if people were nested in raters, and `nesting` and `terms` say so. But raters
        stay a source of error, outside the object of measurement, and effects keep their written names.
        """
        design = Design(self)
        nesting = {
            facet: above.union(*(self.closure(single.get(inner, ())) for inner in (facet, *above)))
            for facet, above in self.nesting.items()
        }
        vars(design).update(nesting=nesting, single=dict(single))
        return design

    @property
    def single_facets(self) -> list[str]:
        """The facets of which each target has one level."""
        return [facet for facet in self.facets if any(facet in names for names in self.single.values())]

    @cached_property
    def written(self) -> "Design":
        """The design as its notation has it."""
        return Design(str(self)) if self.single else self

    def as_written(self, term: Effect) -> Effect:
        """The lowest written effect among those that a term holds. It takes their variance."""
        implied = {facet for target in term for facet in self.single.get(target, ())}
        return self.written.closure(term - implied)

    @property
    def facets(self) -> tuple[str, ...]:
        """The facets in the order written."""
        return tuple(self.nesting)

    @cached_property
    def terms(self) -> tuple[Effect, ...]:
        """The facets of each effect: main effects, then interactions, and last the residual."""
        subsets = (frozenset(s) for k in range(len(self.facets)) for s in combinations(self.facets, k + 1))
        closed = [subset for subset in subsets if self.closure(subset) == subset]
        closed.sort(key=lambda term: (len(term) == len(self.facets), len(self.primary(term))))
        return tuple(closed)

    @cached_property
    def effects(self) -> tuple[str, ...]:
        """The name of each effect. The last is "residual": the highest interaction, with all other error."""
        return (*(self.write(self.as_written(term)) for term in self.terms[:-1]), RESIDUAL)

    def closure(self, facets: Iterable[str]) -> Effect:
        """The smallest effect that holds `facets`."""
        return frozenset(outer for facet in facets for outer in (facet, *self.nesting[facet]))

    def primary(self, term: Effect) -> list[str]:
        """The facets of an effect in which none of its others is nested."""
        return [f for f in self.facets if f in term and not any(f in self.nesting[other] for other in term)]

    def write(self, term: Iterable[str]) -> str:
        """The notation for some of the facets."""
        return write([facet for facet in self.facets if facet in term], self.declared)

    def nested(self, facets: Iterable[str], outer: str) -> "Design":
        """The design in which `facets`, and all that is nested in them, are also nested in `outer`."""
        inner, added = frozenset(facets), self.written.closure([outer])
        nesting = {f: (above | added if inner & {f, *above} else above) for f, above in self.declared.items()}
        return Design(write(self.facets, nesting))

    def position(self, effect: str) -> int:
        """An effect's place in `effects`. Facets may come in any order, and nesting may be left out."""
        if effect not in self.effects and set(facets := parse(effect)) <= set(self.facets):
            term = self.closure(facets)
            if term == self.terms[-1] or self.as_written(term) == self.written.closure(facets):
                return self.terms.index(term)
        require_known(effect, self.effects, "effect")
        return self.effects.index(effect)

    def measured(self, target: str) -> Effect:
        """The object of measurement: the target with any facets that it is nested in."""
        require_known(target, self.facets, "target=")
        if self.closure([target]) == self.terms[-1]:
            raise ModelError(
                f"In {str(self)!r} each {target!r} has one score, so its variance cannot be told from error. "
                "Name the object of measurement with target=, or turn the nesting round: 'item : person' "
                "gives each person different items."
            )
        return self.written.closure([target])

    def __str__(self) -> str:
        return self.write(self.facets)

    def __repr__(self) -> str:
        return f"Design({str(self)!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Design) and (self.nesting, self.declared) == (other.nesting, other.declared)

    def __hash__(self) -> int:
        return hash(frozenset(self.nesting.items()))
