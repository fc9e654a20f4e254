import pytest

import hastings as hs
from posteriors import BASEBALL, BASEBALL_VARIANCE


@pytest.fixture
def baseball():
    """The data of Efron and Morris (1975), by default with the prior of Rosenthal (1996)."""
    return lambda a=-1, b=2: hs.targets.HierarchicalNormal(BASEBALL, BASEBALL_VARIANCE, a, b)
