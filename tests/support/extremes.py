"""Seeded extreme cases of each distribution, with their exact values from mpmath."""

import functools
import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from mpmath import mp, mpf

import hastings as hs

DIGITS = 130


class Case(NamedTuple):
    """`size` is the count or shape whose root magnifies the rounding of the arguments."""

    kind: type
    options: dict
    x: float
    log_density: Callable
    log_tail: Callable  # Takes whether it is the upper one.
    size: float = 1


def wide(rng, low, high):
    """Half of the time of ordinary size, and otherwise from 10**low to 10**high."""
    return float(10 ** (rng.uniform(low, high) if rng.random() < 0.5 else rng.uniform(-1, 3)))


def deviation(rng):
    return float(rng.choice([-1, 1]) * 10 ** rng.uniform(-2, rng.choice([0.7, 2])))


def log_mass(height, start, sign, mode, width):
    """Integrates exp(height), which is concave, from `start` to an infinity."""
    through_mode = (mode - start) * sign > 0
    peak = mode if through_mode else start
    top, edges, step = height(peak), {start, peak}, min(width, 1)
    while abs(height(peak + sign * step) - top) > 3:
        step /= 1000
    for direction in (sign, -sign)[: 1 + through_mode]:
        distance = step
        while (peak + direction * distance - start) * sign > 0:
            edges.add(peak + direction * distance)
            if height(peak + direction * distance) < top - 60:
                break
            distance *= 4

    def piece(a, b):
        return (b - a) * sum(
            w * mp.exp(max(height(a + (b - a) * t) - top, -999)) for t, w in _rule()
        )

    def refined(a, b, whole, slack):
        halves = piece(a, (a + b) / 2), piece((a + b) / 2, b)
        if abs(sum(halves) - whole) < slack:
            return sum(halves)
        return refined(a, (a + b) / 2, halves[0], slack) + refined((a + b) / 2, b, halves[1], slack)

    pieces = {ends: piece(*ends) for ends in itertools.pairwise(sorted(edges))}
    slack = 1e-12 * sum(pieces.values())
    return top + mp.log(sum(refined(*ends, whole, slack) for ends, whole in pieces.items()))


@functools.cache
def _rule():
    points, weights = np.polynomial.legendre.leggauss(12)
    return [(mpf(t) / 2 + 0.5, mpf(w) / 2) for t, w in zip(points, weights, strict=True)]


def either_tail(height, start, mode, width):
    def tail(upper):
        other = log_mass(height, start, -1 if upper else 1, mode, width)
        if other < -1:
            return mp.log1p(-mp.exp(other))
        return log_mass(height, start, 1 if upper else -1, mode, width)

    return tail


def gamma_tail(a, z):
    constant = mp.loggamma(a)

    def height(u):
        return a * u - mp.exp(min(max(u, -1e4), 1e4)) - constant

    return either_tail(height, mp.log(z), mp.log(a), 1 / mp.sqrt(a))


def softplus(t):
    return max(t, 0) + (mp.log1p(mp.exp(-abs(t))) if abs(t) < 1e4 else 0)


def beta_tail(a, b, logit):
    constant = mp.loggamma(a) + mp.loggamma(b) - mp.loggamma(a + b)

    def height(t):
        return a * t - (a + b) * softplus(t) - constant

    return either_tail(height, logit, mp.log(a / b), mp.sqrt(1 / a + 1 / b))


def flipped(tail):
    return lambda upper: tail(not upper)


def of_hazard(hazard):
    def tail(upper):
        if upper:
            return -hazard
        return mp.log(-mp.expm1(-hazard)) if hazard < 1 else mp.log1p(-mp.exp(-min(hazard, 1e4)))

    return tail


def symmetric(far, z):
    """`far` is the logarithm of the tail beyond a distance."""
    return lambda upper: (
        far(abs(z)) if (z > 0) == upper else mp.log1p(-mp.exp(max(far(abs(z)), -1e4)))
    )


def log_normal_beyond(z):
    return (
        mp.log(mp.erfc(z / mp.sqrt(2)) / 2)
        if z < 1e9
        else -z * z / 2 - mp.log(z * mp.sqrt(2 * mp.pi))
    )


def located(kind, height, far, rng, farthest=200, **shapes):
    scale, place = wide(rng, -50, 50), float(rng.normal())
    x = (place + float(rng.choice([-1, 1])) * wide(rng, -3, farthest)) * scale
    z = (mpf(x) - place * scale) / scale
    names = ("mean", "sd") if kind is hs.Normal else ("location", "scale")
    options = dict(zip(names, (place * scale, scale), strict=True)) | shapes
    return Case(kind, options, x, lambda: height(z) - mp.log(scale), symmetric(far, z))


def normal(rng):
    return located(
        hs.Normal, lambda z: -(z * z + mp.log(2 * mp.pi)) / 2, log_normal_beyond, rng, 100
    )


def cauchy(rng):
    return located(
        hs.Cauchy, lambda z: -mp.log(mp.pi * (1 + z * z)), lambda z: mp.log(mp.acot(z) / mp.pi), rng
    )


def laplace(rng):
    return located(hs.Laplace, lambda z: -abs(z) - mp.log(2), lambda z: -z - mp.log(2), rng)


def logistic(rng):
    return located(hs.Logistic, lambda z: z - 2 * softplus(z), lambda z: -softplus(z), rng)


def student(rng):
    df = mpf(wide(rng, -10, 30))

    def height(z):
        peak = mp.loggamma((df + 1) / 2) - mp.loggamma(df / 2) - mp.log(df * mp.pi) / 2
        return peak - (df + 1) / 2 * mp.log1p(z * z / df)

    def far(z):
        return beta_tail(df / 2, mpf(0.5), mp.log(df / z**2))(False) - mp.log(2)

    return located(hs.StudentT, height, far, rng, df=float(df))


def scaled(rng, farthest=150):
    scale = wide(rng, -100, 100)
    x = scale * wide(rng, -farthest, farthest)
    return scale, x, mpf(x) / scale


def half_normal(rng):
    sd, x, z = scaled(rng, 100)

    def tail(upper):
        if z > 1:
            return of_hazard(-log_normal_beyond(z) - mp.log(2))(upper)
        return mp.log1p(-mp.erf(z / mp.sqrt(2))) if upper else mp.log(mp.erf(z / mp.sqrt(2)))

    return Case(
        hs.HalfNormal, {"sd": sd}, x, lambda: -(z * z + mp.log(mp.pi / 2)) / 2 - mp.log(sd), tail
    )


def half_cauchy(rng):
    scale, x, z = scaled(rng, 200)
    tail = symmetric(lambda t: mp.log(2 * mp.atan(mp.exp(-t)) / mp.pi), mp.log(z))
    return Case(
        hs.HalfCauchy, {"scale": scale}, x, lambda: mp.log(2 / mp.pi / scale / (1 + z * z)), tail
    )


def exponential(rng):
    scale, x, z = scaled(rng)
    return Case(hs.Exponential, {"rate": 1 / scale}, x, lambda: -z - mp.log(scale), of_hazard(z))


def log_normal(rng):
    mean, sd, x = deviation(rng) * wide(rng, 0, 2), wide(rng, -2, 5), wide(rng, -300, 300)
    z = (mp.log(x) - mean) / sd
    height = -(z * z + mp.log(2 * mp.pi)) / 2 - mp.log(sd) - mp.log(x)
    options = {"mean": mean, "sd": sd}
    return Case(hs.LogNormal, options, x, lambda: height, symmetric(log_normal_beyond, z), 1e8)


def weibull(rng):
    (scale, x, z), c = scaled(rng), wide(rng, -10, 0) / rng.choice([1, 1000])
    c = min(c, 500 / abs(float(mp.log(z))))
    height = mp.log(c / mpf(x)) + c * mp.log(z) - z**c
    return Case(hs.Weibull, {"shape": c, "scale": scale}, x, lambda: height, of_hazard(z**c), 1e6)


def pareto(rng):
    scale, b = wide(rng, -100, 100), wide(rng, -20, 4)
    x = scale * (1 + wide(rng, -4, 150))
    hazard = b * mp.log(mpf(x) / scale)
    options = {"shape": b, "scale": scale}
    return Case(hs.Pareto, options, x, lambda: mp.log(b / mpf(x)) - hazard, of_hazard(hazard), 1e10)


def near_shape(rng, a):
    if rng.random() < 0.3:
        return wide(rng, -200, 100)
    return max(a, 1) * float(np.exp(np.clip(deviation(rng) / np.sqrt(max(a, 1)), -100, 100)))


def gamma(rng, inverse=False):
    a, scale = wide(rng, -30, 18), wide(rng, -50, 50)
    x = scale / near_shape(rng, a) if inverse else scale * near_shape(rng, a)
    z, shape = mpf(scale) / x if inverse else mpf(x) / scale, mpf(a)
    height, tail = shape * mp.log(z) - z - mp.loggamma(shape) - mp.log(x), gamma_tail(shape, z)
    kind, options = hs.InverseGamma if inverse else hs.Gamma, {"shape": a, "scale": scale}
    return Case(kind, options, x, lambda: height, flipped(tail) if inverse else tail, a)


def inverse_gamma(rng):
    return gamma(rng, inverse=True)


def near_odds(rng, a, b):
    """A logit."""
    if rng.random() < 0.3:
        return float(rng.uniform(-300, 300))
    a, b = max(a, 1), max(b, 1)
    return float(np.log(a / b) + deviation(rng) * np.sqrt(1 / a + 1 / b))


def probability(logit):
    return min(float(1 / (1 + mp.exp(-logit))), 1 - 2**-53)


def beta(rng):
    a, b = wide(rng, -30, 18), wide(rng, -30, 18)
    x, (first, second) = probability(near_odds(rng, a, b)), map(mpf, (a, b))
    logs = mp.log(x), mp.log1p(-mpf(x))
    constant = mp.loggamma(first + second) - mp.loggamma(first) - mp.loggamma(second)
    height = (first - 1) * logs[0] + (second - 1) * logs[1] + constant
    tail = beta_tail(first, second, logs[0] - logs[1])
    return Case(hs.Beta, {"a": a, "b": b}, x, lambda: height, tail, min(a, b))


def count(rng):
    return float(np.floor(wide(rng, -1, 15)))


def poisson(rng):
    k = count(rng)
    rate = near_shape(rng, k)
    options = {"rate": rate} if rng.random() < 0.5 else {"log_rate": float(np.log(rate))}
    if "log_rate" in options and rng.random() < 0.2:
        options["log_rate"] = -wide(rng, 2, 4)
    mean = mp.exp(options["log_rate"]) if "log_rate" in options else mpf(rate)
    height = k * mp.log(mean) - mean - mp.loggamma(k + 1)
    return Case(hs.Poisson, options, k, lambda: height, flipped(gamma_tail(mpf(k + 1), mean)), k)


def binomial(rng):
    k, rest = count(rng), count(rng) + 1
    logit = near_odds(rng, k, rest)
    options = (
        {"logit": logit * rng.choice([1, 1, 20])}
        if rng.random() < 0.5
        else {"p": probability(logit)}
    )
    t = (
        mpf(options["logit"])
        if "logit" in options
        else mp.log(options["p"] / (1 - mpf(options["p"])))
    )
    ways = mp.loggamma(k + rest + 1) - mp.loggamma(k + 1) - mp.loggamma(rest + 1)
    height, tail = ways + k * t - (k + rest) * softplus(t), beta_tail(mpf(k + 1), mpf(rest), t)
    return Case(
        hs.Binomial, {"n": k + rest} | options, k, lambda: height, flipped(tail), min(k, rest)
    )


def negative_binomial(rng):
    n, k = wide(rng, -30, 40), count(rng)
    logit, size = near_odds(rng, n, k), mpf(n)
    options = (
        {"mean": float(n * np.exp(-logit))} if rng.random() < 0.5 else {"p": probability(logit)}
    )
    t = mp.log(
        size / options["mean"] if "mean" in options else options["p"] / (1 - mpf(options["p"]))
    )
    ways = mp.loggamma(size + k) - mp.loggamma(size) - mp.loggamma(k + 1)
    height, tail = ways + size * t - (size + k) * softplus(t), beta_tail(size, mpf(k + 1), t)
    return Case(hs.NegativeBinomial, {"n": n} | options, k, lambda: height, tail, min(n, k))


def geometric(rng):
    p, k = probability(float(rng.uniform(-200, 30))), count(rng) + 1
    fall = -mp.log1p(-mpf(p))
    return Case(hs.Geometric, {"p": p}, k, lambda: mp.log(p) - (k - 1) * fall, of_hazard(k * fall))


FAMILIES = [
    *(normal, cauchy, laplace, logistic, student, half_normal, half_cauchy, exponential),
    *(log_normal, weibull, pareto, gamma, inverse_gamma, beta),
    *(poisson, binomial, negative_binomial, geometric),
]
