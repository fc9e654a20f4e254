"""The check of a user's gradient goes by how the function rounds."""

import numpy as np
import pytest

import hastings as hs
from runs import black_box, quiet
from scripts import run_script

pytestmark = quiet


def regression(seed, form):
    """A log density near -1e5 whose likelihood is in float32, with its gradient and a start."""
    rng = np.random.default_rng(seed)
    design = rng.normal(size=(2000, 3)).astype(np.float32)
    truth = rng.normal(size=3) * 10 ** rng.uniform(-2, 1)
    y = (design @ truth + 10 * rng.normal(size=2000)).astype(np.float32)
    prior, shift = {"single": (0, 0), "mixed": (1, 0), "centred": (1, 1e5)}[form]

    def log_density(x):
        likelihood = -0.5 * np.sum((y - design @ np.float32(x)) ** 2)
        return float(likelihood) + shift - 0.5 * prior * x @ x

    def gradient(x):
        return (y - design @ np.float32(x)) @ design - prior * x

    return log_density, gradient, truth * rng.integers(2)


def checked(log_density, gradient, start):
    target = black_box(log_density, gradient=gradient)
    return hs.sample(target, start, kernel=hs.Langevin(0.01), warmup=0, draws=1, rng=1)


@pytest.mark.parametrize("form", ["single", "mixed", "centred"])
def test_a_right_gradient_passes_in_single_precision(form):
    for seed in range(30):
        assert checked(*regression(seed, form))["x"].shape == (4, 1, 3)


@pytest.mark.parametrize("form", ["single", "mixed", "centred"])
@pytest.mark.parametrize("factor", [-1, 2])
def test_a_wrong_one_is_refused(form, factor):
    for seed in range(10):
        log_density, gradient, _ = regression(seed, form)
        with pytest.raises(ValueError, match="gradient does not match"):
            checked(log_density, lambda x, right=gradient: factor * right(x), np.ones(3))


WITH_JAX = """
import jax, jax.numpy as jnp, numpy as np
import hastings as hs

y = jnp.asarray(np.random.default_rng(0).normal([1, 2], 10, (1000, 2)))
log_density = jax.jit(lambda x: -0.5 * jnp.sum((y - x) ** 2))
target = hs.Target(log_density, gradient=jax.jit(jax.grad(log_density)), trace=False)
result = hs.sample(target, np.asarray(y.mean(axis=0)), rng=1)
assert y.dtype == np.float32 and -1.1e5 < result.log_density.mean() < -0.9e5
mean = result.expectation("x")
assert np.all(abs(mean.value - y.mean(axis=0)) < 4.5 * mean.error)  # False alarms: 1e-5.
"""


@pytest.mark.slow
def test_a_gradient_from_jax_passes(tmp_path):
    run_script(tmp_path, WITH_JAX, JAX_PLATFORMS="cpu")
