"""The options of several traits, for any analysis whose factory takes them."""

from dataclasses import dataclass

from bayespsych.data.table import several
from bayespsych.procedures import words
from bayespsych.procedures.options import Names, option


@dataclass(frozen=True, kw_only=True)
class SeveralTraits:
    """Several traits."""

    traits: dict[str, Names] | None = option(
        None, "each trait and its items, such as A=A1,A2,A3 'C=C*'", "NAME=ITEMS", parse=words.named_lists
    )
    structure: str = option("correlated", "correlated (default), bifactor or, in IRT, testlet")

    @property
    def needed(self) -> list[str] | None:
        """The only items that have to be read, if the model leaves the others out."""
        if not self.traits or self.structure != "correlated":
            return None
        return [item for items in self.traits.values() for item in several(items)]
