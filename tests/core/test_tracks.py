"""Each recurrence against a plain loop, over any cut into batches."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from monitor.core.tracks import Tracks

STEPS = {
    "previous": lambda last, value, where, carry: (last, value),
    "hold": lambda last, value, where, carry: (np.where(where, value, last),) * 2,
    "streak": lambda last, value, where, carry: ((last + 1) * where,) * 2,
    "recur": lambda last, value, where, carry: (carry * last + value,) * 2,
    "smooth": lambda last, value, where, carry: (last + carry * (value - last),) * 2,
}


@pytest.mark.parametrize("operation", STEPS)
@given(
    seed=st.integers(0, 2**16),
    columns=st.sampled_from([(), (3,), (20,)]),
    longest=st.sampled_from([2, 9, 1500]),
)
def test_a_recurrence_equals_its_loop(operation, seed, columns, longest):
    random = np.random.default_rng(seed)
    memory = np.zeros(4, [("field", np.int32 if operation == "streak" else float, columns)])
    remembered = np.zeros((4, *columns))
    for _ in range(3):
        slots = np.sort(random.integers(0, 4, random.integers(1, longest + 1)))
        values = random.normal(size=(len(slots), *columns))
        where = random.random(values.shape) < random.choice([0, 0.5, 0.95, 1])
        carry = random.choice([0, 0.3, 0.99, 1], len(slots))
        arguments = {
            "previous": (values,),
            "hold": (values, where),
            "streak": (where,),
            "recur": (carry, values),
            "smooth": (values, carry),
        }
        found = getattr(Tracks(memory, slots), operation)("field", *arguments[operation])
        expected = np.empty_like(values)
        for row, slot in enumerate(slots):
            step = STEPS[operation](remembered[slot].copy(), values[row], where[row], carry[row])
            expected[row], remembered[slot] = step
        np.testing.assert_allclose(found, expected, atol=1e-10)
