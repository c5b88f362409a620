"""Item families. Each module in this folder defines ``FAMILY``, and is found by being here."""

import pkgutil
from importlib import import_module

from bayespsych.irt.family import FAMILIES as FAMILIES

for module in pkgutil.iter_modules(__path__):
    family = import_module(f"{__name__}.{module.name}").FAMILY
    FAMILIES[family.name] = family
