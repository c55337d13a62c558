"""The short form of the crash test. `make experiments` runs the long one."""

import pytest
from support.crashes import crash_test


@pytest.mark.parametrize("protected", [True, False], ids=["keys honoured", "keys ignored"])
def test_no_order_is_duplicated_or_lost(store, sandbox, tmp_path, protected):
    endpoint = sandbox("--chaos=0.05", *([] if protected else ["--ignore-keys"]))
    counts = crash_test(store, endpoint, tmp_path, protected, orders=600, kills=30, rate=100)
    assert counts["done"] > 400, counts
