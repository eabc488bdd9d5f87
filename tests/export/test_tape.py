"""A tape holds each kind of call once, and refuses what it could only get wrong."""

import pytest
import torch

from visualgebra.export.tape import PerImage, Tape, flattened

EXAMPLE = {"x": torch.zeros(1, 4)}


def test_calls_that_differ_only_in_their_weights_are_one_operation():
    tape = Tape(lambda x: sum((x * (n / 7) + torch.full((4,), n / 3)).tanh() for n in range(50)), EXAMPLE)
    assert (len(tape.steps), len(tape.operations)) == (200, 5)  # sum starts from the whole number 0


def test_a_size_follows_the_batch_only_if_it_grows_with_it():
    tape = Tape(lambda x: torch.ones(2).expand(4 * len(x), 2), EXAMPLE)
    ((operation, (constant,), _),) = tape.steps
    assert (flattened(operation.arguments)[1:], constant.tolist()) == ([PerImage(4), 2], [1, 1])


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x if x.sum() > 0 else -x,
        lambda x: x * float(x.max()),
        lambda x: torch.tensor(x.numpy()),
        lambda x: x.clone().add_(1),
        lambda x: torch.nn.functional.relu(x.clone(), inplace=True),
        lambda x: x.clone().__setitem__((slice(None), 0), 1) or x,
        lambda x: x.new_ones(len(x) + 1),
    ],
)
def test_what_depends_on_values_or_changes_them_is_refused(function):
    with pytest.raises(NotImplementedError):
        Tape(function, EXAMPLE)
