import gc

import pytest

from airflow_dbt_audit.core.garbage import collecting_after


def test_the_threshold_is_put_back_after_an_error():
    before = gc.get_threshold()
    with pytest.raises(ValueError, match=f"^{before[0] + 1}$"), collecting_after(before[0] + 1):
        raise ValueError(gc.get_threshold()[0])
    assert gc.get_threshold() == before


@pytest.mark.parametrize("sizes", [(1, 2), (2, 1), (1, 1)])
def test_blocks_of_two_threads_may_end_in_the_order_in_which_they_began(sizes):
    before = gc.get_threshold()
    blocks = [collecting_after(before[0] + more) for more in sizes]
    for block in blocks:
        block.__enter__()
    for block in blocks:
        block.__exit__(None, None, None)
    assert gc.get_threshold() == before
