import pytest

import hastings as hs

AVERAGES = [0.395, 0.375, 0.355, 0.334, 0.313, 0.313, 0.291, 0.269, 0.247, 0.247]
AVERAGES += [0.224] * 5 + [0.200, 0.175, 0.148]


@pytest.fixture
def baseball():
    """The data of Efron and Morris (1975), by default with the prior of Rosenthal (1996)."""
    return lambda a=-1, b=2: hs.targets.HierarchicalNormal(AVERAGES, variance=0.00434, a=a, b=b)
