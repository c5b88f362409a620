"""Half of the table. There are two such files so that two processes can share it."""

import pytest

from tests.kinds import contract
from tests.kinds.table import KINDS

HALF = list(KINDS)[0::2]


@pytest.mark.parametrize("kind", HALF)
def test_every_call_is_sound_or_refused(kind):
    contract.assert_sound(kind)


def test_nothing_is_refused_for_every_kind():
    assert contract.never_answered(HALF) == []
