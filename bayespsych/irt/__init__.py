"""The mathematics of item response theory."""

from bayespsych.irt.bank import ItemBank
from bayespsych.irt.family import Family, Parameter
from bayespsych.irt.layout import Layout
from bayespsych.keywords import check_exports

__all__ = ["Family", "ItemBank", "Layout", "Parameter"]

check_exports(__name__)
