"""Shrinkage estimates of batting ability, from each player's first 45 at-bats of 1970.

The data are from Efron and Morris (1975), on the variance-stabilised scale of Morris (1983).
"""

import numpy as np

import hastings as hs

averages = np.array(
    [395, 375, 355, 334, 313, 313, 291, 269, 247, 247, 224, 224, 224, 224, 224, 200, 175, 148]
) / 1000  # fmt: skip

target = hs.targets.HierarchicalNormal(averages, variance=0.00434, a=2, b=0.005)
result = hs.sample(target, ess=10_000, rng=1)

ability = result.expectation("theta")
low, high = np.quantile(result["theta"], [0.05, 0.95], axis=(0, 1))
print("player  observed  shrunken  Monte Carlo error     90% interval")
for i, observed in enumerate(averages):
    estimate = f"{ability.value[i]:8.4f}  {ability.error[i]:17.4f}"
    print(f"{i + 1:6}  {observed:8.3f}  {estimate}   {low[i]:.3f} to {high[i]:.3f}")
print(f"\n{result.summary()}\n\n{result.plan}\nconverged: {result.converged}")
