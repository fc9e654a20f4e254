"""The effect of coaching on test scores in eight schools (Rubin, 1981), as a plain function."""

import numpy as np

import hastings as hs

effects = np.array([28, 8, -3, 7, -1, 1, 18, 12])
errors = np.array([15, 10, 16, 11, 9, 11, 10, 18])


def log_density(x):
    mu, tau, z = x[0], x[1], x[2:]
    prior = -0.5 * (mu / 5) ** 2 - np.log1p((tau / 5) ** 2) - 0.5 * z @ z
    return prior - 0.5 * np.sum(((effects - mu - tau * z) / errors) ** 2)


names = ["mu", "tau", *(f"z{school}" for school in range(8))]
bounds = [(0, None) if name == "tau" else (None, None) for name in names]
result = hs.sample(hs.Target(log_density, names=names, bounds=bounds), np.ones(10), rng=1)

print(result.summary())
print("effect in the first school:", result.expectation(lambda x: x["mu"] + x["tau"] * x["z0"]))
