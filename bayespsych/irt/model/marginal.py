"""The likelihood of item responses with people integrated out, on the quicker of two kernels."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from bayespsych.engine.backend.lanes import WIDTH
from bayespsych.engine.backend.op import kernel_op
from bayespsych.engine.priors import constant
from bayespsych.irt.families import FAMILIES
from bayespsych.irt.layout import Layout
from bayespsych.irt.model.grid import Grid
from bayespsych.irt.model.kernels.block_tables import block_tables
from bayespsych.irt.model.kernels.patterns import as_records, pack
from bayespsych.irt.model.kernels.sufficient import sufficient_statistic
from bayespsych.irt.model.population import PopulationTensors
from bayespsych.irt.model.terms import ItemTensors
from bayespsych.irt.nodes import fullest_forms

# A form's table costs about as much as this many people do under block tables.
PEOPLE_PER_FORM = 300
FORMS_ALWAYS_WORTH_IT = 8
# With fewer responses to an item, c is so loosely held that the usual steps nearly always diverge.
RESPONSES_TO_SETTLE_C = 2000


def marginal_likelihood(
    items: ItemTensors, codes: np.ndarray, population: PopulationTensors, *, equal_slopes: bool = False
) -> Grid:
    """Add the Potential ``responses`` to the current model, and return its grid for the `Specification`.

    `codes` ``(person, item)`` are category numbers, -1 for missing. With `equal_slopes` every ``a`` is the
    same tensor, so that only sum scores matter.
    """
    layout, parameters, population = items.layout, items.tensors, population.stratified()
    seen = codes >= 0
    group = population.group[population.cell]
    labels = np.column_stack([group.astype(">u4")[:, None].view(np.uint8), np.packbits(seen, axis=1)])
    _, first, form = np.unique(as_records(labels), return_index=True, return_inverse=True)
    few_forms = len(first) <= FORMS_ALWAYS_WORTH_IT + len(codes) / PEOPLE_PER_FORM
    sufficient = few_forms and all(FAMILIES[name].sufficient for name in layout.families)

    # The sufficient statistic blends rows in logarithms, which vary far less than weights do.
    grid = Grid(layout, fullest_forms(codes), *((4, 0.4) if sufficient else (WIDTH, 0.15)))
    grid.follow({"mean": np.zeros(1), "sd": np.ones(1), **items.rough, **population.rough})
    if sufficient:
        value = _by_sufficient_statistic(
            layout, codes, parameters, population, grid, form, first, equal_slopes
        )
    else:
        value = _by_block_tables(layout, codes, parameters, population, grid)
    grid.watch(
        value,
        {**parameters, "mean": population.mean, "sd": population.sd}
        | dict.fromkeys(population.rough, population.shape),
    )
    pm.Potential("responses", value)
    return grid


def sampler_hints(layout: Layout, codes: np.ndarray) -> dict[str, Any]:
    """Guessing gives the posterior long, curved tails."""
    few = np.count_nonzero(codes >= 0) / codes.shape[1] < RESPONSES_TO_SETTLE_C
    return {"target_accept": 0.95} if few and "c" in layout.extras else {}


def _by_block_tables(
    layout: Layout,
    codes: np.ndarray,
    parameters: Mapping[str, Any],
    population: PopulationTensors,
    grid: Grid,
) -> TensorVariable:
    tables, first_answer, n_answers = [], np.empty(len(layout.items), int), 0
    for block in layout.blocks():
        categories = block.steps.shape[1] + 1
        first_answer[block.items] = n_answers + categories * np.arange(len(block.items))
        n_answers += categories * len(block.items)
        symbolic = block._replace(items=constant(block.items, int), steps=constant(block.steps, int))
        tables.append(symbolic.log_probs(pt, grid.theta, parameters).reshape((-1, grid.theta.shape[0])))
    # Larger blocks mean fewer look-ups a person, but longer tables to build and to keep in cache.
    # In a sparse bank a person seldom has two answers in one block, so larger blocks save nothing.
    answered = np.count_nonzero(codes >= 0)
    most_leaves = min(answered / codes.shape[1] / 78, 400 * answered / codes.size)
    packed = pack(codes, first_answer, population.cell, most_leaves=int(np.clip(most_leaves, 16, 100)))
    data = [packed.parent, packed.answer, packed.leaves, packed.uses, packed.offsets, packed.rows]
    data += [packed.count, packed.key, population.group.astype(np.int32)]
    return kernel_op(
        block_tables,
        [pt.concatenate(tables), population.mean, population.sd, *population.knots],
        [grid.theta, grid.spacings, *(constant(array, array.dtype) for array in data)],
    )


def _by_sufficient_statistic(
    layout: Layout,
    codes: np.ndarray,
    parameters: Mapping[str, Any],
    population: PopulationTensors,
    grid: Grid,
    form: np.ndarray,
    first_of_form: np.ndarray,
    equal_slopes: bool,
) -> TensorVariable:
    steps = zip(layout.step_item, layout.step_number, strict=True)
    columns = np.ascontiguousarray(codes.T)
    passed = np.array([np.count_nonzero(columns[item] >= number) for item, number in steps], float)
    n_cells = len(population.group)
    strata, stratum = np.unique(form * n_cells + population.cell, return_inverse=True)
    if equal_slopes:
        # One person's answers stand for all who have their sum score. `passed` holds the rest.
        total = np.maximum(codes, 0).sum(axis=1)
        _, example, alike = np.unique(
            stratum * (total.max() + 1) + total, return_index=True, return_inverse=True
        )
        codes = codes[example[alike]]
    first_answer = layout.first_step[:-1] + np.arange(len(layout.items))
    packed = pack(codes, first_answer, stratum, most_leaves=int(np.clip(len(codes) / 16, 64, 2048)))
    item = np.repeat(np.arange(len(layout.items)), layout.n_categories)[packed.answer]
    pattern_form, cell = np.divmod(strata[packed.key], n_cells)
    # A form of no items has no patterns.
    forms, starts = np.unique(pattern_form, return_index=True)
    examples = first_of_form[forms]
    data = [
        (layout.first_step, np.int64),
        (passed, float),
        (packed.parent, np.uint32),
        (item, np.uint32),
        (packed.answer - first_answer[item], float),
        (packed.offsets, np.int64),
        (packed.leaves[packed.rows], np.uint32),
        (packed.count, float),
        (cell, np.uint32),
        (np.append(starts, len(cell)), np.int64),
        (codes[examples] >= 0, np.uint8),
        (population.group[population.cell[examples]], np.int64),
        (population.group, np.int64),
    ]
    return kernel_op(
        sufficient_statistic,
        [parameters["a"], parameters["intercept"], population.mean, population.sd, *population.knots],
        [grid.theta, grid.spacings, *(constant(array, dtype) for array, dtype in data)],
    )
