"""Item response models of several traits."""

from validation.sbc.cases import Factories

FACTORIES: Factories = {}
