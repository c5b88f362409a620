"""How many things a set of items measures, as a first look before any model."""
