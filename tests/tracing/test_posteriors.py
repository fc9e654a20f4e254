"""Twenty log densities from different fields. None may give a wrong value; each is traced unless
it is marked with the reason why not."""

import math
import operator
from dataclasses import dataclass
from functools import reduce, wraps

import numpy as np
import pandas as pd
import pytest
import scipy.stats as st
from numpy import exp, log, pi
from scipy import integrate, special

from tracing_checks import assert_faithful, refusal

RNG = np.random.default_rng(5)
N = 30
TIME = np.sort(RNG.uniform(0, 10, N))
NOISY = np.sin(TIME) + 0.3 * RNG.normal(size=N)
COUNTS = RNG.poisson(4, N)
GROUP = RNG.integers(3, size=N)
CASES = []


def case(*start, refused=None, **options):
    def register(function):
        CASES.append(pytest.param(function, start, refused, options, id=function.__name__))
        return function

    return register


@case(1.0, 0.3, 0.5, refused="branches")
def radial_velocity(p):
    amplitude, e, phase = p
    if not 0 <= e < 0.9:
        return -np.inf
    mean = anomaly = TIME + phase
    while np.max(np.abs(step := (anomaly - e * np.sin(anomaly) - mean))) > 1e-8:
        anomaly = anomaly - step / (1 - e * np.cos(anomaly))
    return -np.sum((NOISY - amplitude * np.cos(anomaly)) ** 2)


@case(0.3, 0.7, refused="quad")
def supernovae(p):
    distances = [
        integrate.quad(lambda z: (p[0] * (1 + z) ** 3 + p[1]) ** -0.5, 0, t)[0] for t in TIME
    ]
    return -np.var(5 * np.log10(distances) - NOISY)


@case(0.5, 0.2)
def epidemic(rates):
    s, i, path = 0.99, 0.01, []
    for _ in range(N):
        infections = min(abs(rates[0]) * s * i, s)
        s, i = s - infections, i * exp(-abs(rates[1])) + infections
        path.append(i)
    return st.poisson.logpmf(COUNTS, 100 * np.array(path)).sum()


@case(0.5, 0.0, 0.0)
def kalman_filter(theta):
    transition, observation = np.array([[theta[0], 0.1], [0, 0.5]]), np.array([[1.0, 0.0]])
    state, covariance, total = np.zeros((2, 1)), np.eye(2), 0
    for y in NOISY[:10]:
        state = transition @ state
        covariance = transition @ covariance @ transition.T + exp(theta[1]) * np.identity(2)
        spread = observation @ covariance @ observation.T + exp(theta[2])
        gain = covariance @ observation.T @ np.linalg.inv(spread)
        surprise = y - observation @ state
        state += gain @ surprise
        covariance -= gain @ observation @ covariance
        total -= 0.5 * (log(2 * pi * spread) + surprise**2 / spread).item()
    return total


@case(0.0, 0.0, -1.0, 1.0)
def hidden_markov(v):
    stay = special.expit(v[:2])
    moves = np.log([[stay[0], 1 - stay[0]], [1 - stay[1], stay[1]]])
    forward = np.full(2, -log(2))
    for y in NOISY[:12]:
        forward = special.logsumexp(forward[:, np.newaxis] + moves, axis=0) + st.norm.logpdf(
            y, v[2:]
        )
    return np.logaddexp.reduce(forward)


@case(1.0, 0.0)
def censored_survival(params):
    shape, log_scale = params
    if shape <= 0.0:
        return -1e300
    z, seen = TIME / math.exp(log_scale), COUNTS > 3
    return np.sum(seen * (np.log(shape) - log_scale + (shape - 1) * np.log(z)) - z**shape)


@case(0.0, 1.0, 0.0, 0.0, 0.0)
def hierarchical_counts(q):
    (mu, tau), effects = q[:2], q[2:]
    prior = st.halfnorm(scale=2).logpdf(tau) + st.norm.logpdf(effects).sum()
    if np.isneginf(prior):
        return prior
    rate = np.exp(mu + tau * effects[GROUP])
    return prior + (COUNTS * np.log(rate) - rate - special.gammaln(COUNTS + 1)).sum()


@case(0.5, -1.0, 1.0)
def ordered_probit(w):
    cuts = np.concatenate(([-np.inf], w[1:], [np.inf]))
    if (np.diff(cuts) <= 0).any():
        return -np.inf
    latent = 0.2 * w[0] * NOISY
    return np.log(st.norm.cdf(cuts[GROUP + 1] - latent) - st.norm.cdf(cuts[GROUP] - latent)).sum()


@case(0.0, 0.0, 0.0, 0.0)
def multinomial_logit(flat):
    design = np.c_[np.ones(N), NOISY]
    scores = np.hstack((np.zeros((N, 1)), design.dot(flat.reshape((2, 2), order="F"))))
    scores -= scores.max(1)[:, None]
    return (scores[range(N), GROUP] - np.log(np.exp(scores).sum(1))).sum()


@case(0.0, 1.0)
def zero_inflated(x):
    p, rate = 1 / (1 + math.e ** -x[0]), math.exp(x[1])
    total = 0.0
    for k in COUNTS:
        if k == 0:
            total += math.log(p + (1 - p) * math.exp(-rate))
        else:
            total += math.log1p(-p) + k * x[1] - rate - math.log(math.factorial(k))
    return total


@case(10, 4.0, 4.0, integer=[True, False, False], refused="slices")
def change_point(x):
    k = int(x[0])
    return st.poisson.logpmf(COUNTS[:k], x[1]).sum() + st.poisson.logpmf(COUNTS[k:], x[2]).sum()


@case(1, 0, 1, 1, 0, 0, integer=True, bounds=[(-9, 9)] * 6)
def spin_ring(bits):
    spins = 2 * (bits % 2) - 1
    return 0.4 * np.dot(spins, np.roll(spins, 1)) + 0.1 * spins.sum()


@case(5.0, 1.0, 0.5)
def transit(pars):
    flux = np.ones_like(TIME)
    phase = (TIME - pars[0] + 2) % 4 - 2
    flux[np.abs(phase) < pars[1] / 2] -= pars[2]
    return -0.5 * np.linalg.norm(NOISY - flux) ** 2


@case(1.0, 2.0, 4.0)
def broken_power_law(x):
    below, above, knee = x
    model = np.where(knee > TIME, (TIME / knee) ** below, np.power(TIME / knee, -above))
    value = -np.sum(np.square(NOISY - model))
    return -np.inf if np.isnan(value) else value


@dataclass(frozen=True)
class Peak:
    centre: float
    width: float

    def profile(self, t):
        return self.width / (pi * ((t - self.centre) ** 2 + self.width**2))


@case(2.0, 1.0, 7.0, 1.0)
def spectrum(x):
    peaks = [Peak(*pair) for pair in x.reshape(-1, 2)]
    model = reduce(operator.add, (peak.profile(TIME) for peak in peaks))
    return -abs(NOISY - model).sum()


SURVEY = pd.DataFrame({"dose": TIME, "cured": COUNTS > 4, "site": GROUP})


@case(0.0, 0.0, 0.0, 0.0)
def dose_response(b, table=SURVEY):
    eta = b[0] * (table.dose - table.dose.mean()) / 10 + b[1:][table["site"].to_numpy()]
    p = 1.0 / (1.0 + np.exp(-eta))
    return np.sum(table.cured * np.log(p) + (1 - table.cured) * np.log(1 - p))


def finite_or_rejected(function):
    @wraps(function)
    def guarded(*args, **kwargs):
        try:
            return function(*args, **kwargs)
        except (ValueError, OverflowError):
            return -math.inf

    return guarded


PRIORS = {"top": st.uniform(-10, 20), "rate": st.norm(1, 2), "noise": st.expon(scale=3)}


@case(1.0, 1.0, 5.0)
@finite_or_rejected
def growth_curve(values):
    p = {name: values[i] for i, name in enumerate(PRIORS)}
    prior = sum(law.logpdf(p[name]) for name, law in PRIORS.items())
    curve = p["top"] * -np.expm1(-p["rate"] * TIME / 10)
    return prior - N * math.log(p["noise"]) - ((NOISY - curve) ** 2).sum() / p["noise"] ** 2


@case(0.0, 0.0, 0.0, vectorized=True)
def rosenbrock(rows):
    return -np.sum(
        100.0 * (rows[..., 1:] - rows[..., :-1] ** 2) ** 2 + (1 - rows[..., :-1]) ** 2, -1
    )


@case(0.5, 0.0, refused="fft")
def whittle(x):
    residual = NOISY - x[0] * np.sin(TIME)
    return -np.sum(np.abs(np.fft.rfft(residual)) ** 2 * exp(-x[1]) + x[1])


@case(1.0, 0.1)
def oscillator(x):
    def slope(state):
        position, speed = state
        return np.asarray([speed, -x[0] * position - x[1] * speed])

    states = np.empty((N, 2))
    states[0] = 0, 1
    for n in range(N - 1):
        half = states[n] + 0.05 * slope(states[n])
        states[n + 1, :] = states[n] + 0.1 * slope(half)
    return st.t.logpdf(NOISY - states[:, 0], df=3, scale=0.5).sum()


@pytest.mark.parametrize(("function", "start", "refused", "options"), CASES)
def test_traced_faithfully_or_refused(function, start, refused, options):
    if refused:
        assert refused in refusal(function, start, **options)
    else:
        assert_faithful(function, start, spread=1.0, **options)
