"""What every subject's ``analysis`` is made from. Commands and recipes are both generated from those."""
