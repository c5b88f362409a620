"""The few people who stand in for everyone, and the coordinates in which their error is a quadratic."""

from collections.abc import Iterator

import numpy as np
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from bayespsych.engine.observed import Arrays, Sketch, Tensors
from bayespsych.irt.layout import Block
from bayespsych.irt.model.packing import ByBlocks, Nodes, PackedPeople, People

# The fewest who stand in for a group, however small its share.
FEWEST_IN_A_GROUP = 50
# People are spread over forms too, if each can have this many.
FEWEST_IN_A_FORM = 10


def representatives(people: People, size: int) -> People:
    """About `size` people, spread over the mean scores in each group and form, who weigh what everyone does."""
    form, group = people.forms[1], people.group[people.cell]
    stratum = form if FEWEST_IN_A_FORM * form.max() < size else group
    # Each group has its share, or enough to describe it.
    shares = np.maximum(size / len(group), FEWEST_IN_A_GROUP / np.bincount(group))
    who, weights = [], []
    for members in np.split(np.lexsort((people.mean_scores, stratum)), np.cumsum(np.bincount(stratum))[:-1]):
        count, reached = np.ceil(shares[group[members[0]]] * len(members)), np.cumsum(people.weights[members])
        # The classes narrow towards the ends, where few people say most about the tails and about guessing.
        edges = len(members) * (1 - np.cos(np.pi * np.arange(count + 1) / count)) / 2
        edges = np.unique(edges.round().astype(int)) if count < len(members) else np.arange(len(members) + 1)
        totals = np.append(0, reached)[edges]
        who.append(
            members[np.searchsorted(reached, (totals[:-1] + totals[1:]) / 2).clip(edges[:-1], edges[1:] - 1)]
        )
        weights.append(np.diff(totals))
    return people.among(np.concatenate(who), np.concatenate(weights))


def sketch(
    everyone: PackedPeople, few: PackedPeople, nodes: Nodes, parameters: Tensors, at: Arrays
) -> Sketch:
    """The `few`, and a term linear in the kernel's inputs. In its tables that restores everyone's expected counts."""
    inputs, held = everyone.inputs(pt, parameters, nodes[0]), everyone.inputs(np, at, nodes[0])
    (level, wanted), (own_level, own) = (each.evaluate(held, nodes) for each in (everyone, few))
    lacking = np.concatenate([(x - y).ravel() for x, y in zip(wanted, own, strict=True)])
    offset = level - own_level - lacking @ np.concatenate([x.ravel() for x in held])
    linear = pt.concatenate([pt.as_tensor(x).ravel() for x in inputs]) @ lacking + offset
    if isinstance(everyone, ByBlocks):
        items = list(_curves(everyone, inputs[0], wanted[0], nodes[0], parameters, at))
    else:
        items = inputs[:2]
    people = [parameters[name].ravel() for name in ("coefficients", "sd", "shape") if name in parameters]
    return Sketch(few.value(inputs, nodes) + linear, pt.concatenate([*items, *people]))


def _curves(
    everyone: PackedPeople,
    table: TensorVariable,
    counts: np.ndarray,
    theta: np.ndarray,
    parameters: Tensors,
    at: Arrays,
) -> Iterator[TensorVariable]:
    """Coordinates that follow each item's curve: its projection, weighted by the `counts`, on its tangent.

    Guessing lets a curve stay nearly the same while its parameters move far along an arc.
    """
    first = 0
    for block in everyone.layout.blocks():
        rows = slice(first, first := first + block.steps.size + len(block.items))
        if block.family.sufficient:
            yield from (parameters["a"][block.items], parameters["intercept"][block.steps.ravel()])
            continue
        tangent = np.stack(list(_tangents(block, theta, at)), axis=1)
        weighted = tangent * counts[rows].reshape(len(block.items), 1, -1)
        projection = np.linalg.pinv(weighted @ tangent.mT, rtol=1e-10, hermitian=True) @ weighted
        yield (projection @ table[rows].reshape((len(block.items), -1, 1))).ravel()


def _tangents(block: Block, theta: np.ndarray, at: Arrays, step: float = 1e-6) -> Iterator[np.ndarray]:
    """The derivative of each item's log-probabilities in each of its parameters."""
    here = block.log_probs(np, theta, at)
    for name, dim in block.parameter_dims.items():
        for places in [block.items] if dim == "item" else block.steps.T:
            moved = at[name] + step * np.isin(np.arange(len(at[name])), places)
            yield (block.log_probs(np, theta, {**at, name: moved}) - here).reshape(
                len(block.items), -1
            ) / step
