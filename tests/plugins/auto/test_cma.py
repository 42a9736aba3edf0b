"""CMA-ES against the equations of Hansen's tutorial (2016)."""

import numpy as np
import pytest
from scipy import linalg

from diffolve_auto.cma_es import Strategy

DECOMPOSED_EVERY_OTHER_TIME = [(1, 4), (5, 8)]  # their covariance changes slowly


def textbook_update(mean, sigma, C, p_c, p_s, generation, ranked, sampled_C):
    size, n = ranked.shape
    raw = np.array([np.log((size + 1) / 2) - np.log(i) for i in range(1, size + 1)])
    mu = size // 2
    mu_eff, mu_neg = (part.sum() ** 2 / (part**2).sum() for part in (raw[:mu], raw[mu:]))
    c_c = (4 + mu_eff / n) / (n + 4 + 2 * mu_eff / n)
    c_s = (mu_eff + 2) / (n + mu_eff + 3)  # the tutorial has 5
    d_s = 1 + 2 * max(0, np.sqrt((mu_eff - 1) / (n + 1)) - 1) + c_s
    c_1 = 2 / ((n + 1.3) ** 2 + mu_eff)
    c_mu = min(1 - c_1, 2 * (0.25 + mu_eff - 2 + 1 / mu_eff) / ((n + 2) ** 2 + mu_eff))
    alpha = min(1 + c_1 / c_mu, 1 + 2 * mu_neg / (mu_eff + 2), (1 - c_1 - c_mu) / (n * c_mu))
    w = [r / raw[:mu].sum() if r > 0 else alpha * r / -raw[mu:].sum() for r in raw]
    whiten = linalg.inv(linalg.sqrtm(sampled_C))
    y = (ranked - mean) / sigma
    y_w = sum(w[i] * y[i] for i in range(mu))
    p_s = (1 - c_s) * p_s + np.sqrt(c_s * (2 - c_s) * mu_eff) * whiten @ y_w
    chi = np.sqrt(n) * (1 - 1 / (4 * n) + 1 / (21 * n**2))
    corrected = linalg.norm(p_s) / np.sqrt(1 - (1 - c_s) ** (2 * (generation + 1)))
    h = float(corrected < (1.4 + 2 / (n + 1)) * chi)
    p_c = (1 - c_c) * p_c + h * np.sqrt(c_c * (2 - c_c) * mu_eff) * y_w
    C = (1 + c_1 * (1 - h) * c_c * (2 - c_c) - c_1 - c_mu * sum(w)) * C + c_1 * np.outer(p_c, p_c)
    for w_i, y_i in zip(w, y, strict=True):
        scale = 1 if w_i >= 0 else n / linalg.norm(whiten @ y_i) ** 2
        C = C + c_mu * w_i * scale * np.outer(y_i, y_i)
    growth = np.exp(min(1, c_s / d_s * (linalg.norm(p_s) / chi - 1)))  # the tutorial has no cap
    return mean + sigma * y_w, sigma * growth, C, p_c, p_s


@pytest.mark.parametrize(("d", "size"), [(1, 4), (2, 7), (5, 8), (3, 200)])
@pytest.mark.parametrize("start", [0.0, 1000.0])  # from afar, the path of the covariance stalls
def test_updates(d, size, start):
    rng, s = np.random.default_rng(0), Strategy.around(np.full(d, start), 0.5, size)
    expected = s.mean, 0.5, np.eye(d), np.zeros(d), np.zeros(d)
    for generation in range(8):
        if generation % 2 == 0 or (d, size) not in DECOMPOSED_EVERY_OTHER_TIME:
            sampled_C = expected[2]
        x = s.sample(rng)
        order = (x**2 @ 10.0 ** np.arange(d)).argsort()
        s.update(order)
        expected = textbook_update(*expected, generation, x[order], sampled_C)
        found = s.mean, s.sigma, s.covariance, s.path, s.step_path
        for ours, theirs in zip(found, expected, strict=True):
            assert ours == pytest.approx(theirs, rel=1e-6)


def test_it_learns_the_inverse_hessian():
    rng, strategy = np.random.default_rng(0), Strategy.around(np.ones(4), 0.5, 12)
    root = np.linalg.qr(rng.normal(size=(4, 4)))[0] * [1, 10, 100, 1000]
    for _ in range(200):
        strategy.update(np.square(strategy.sample(rng) @ root).sum(axis=1).argsort())
    assert abs(strategy.mean).max() < 1e-8
    assert np.linalg.cond(root.T @ strategy.covariance @ root) < 20


def test_a_diagonal_update_is_the_diagonal_of_a_whole_one(rng):
    diagonal = Strategy.around(rng.random(6), 0.1, 9, diagonal=True)
    whole = Strategy.around(diagonal.mean, 0.1, 9)
    whole.rates = diagonal.rates
    samples = diagonal.sample(rng)
    whole.normals = diagonal.normals_of(samples)
    assert whole.samples == pytest.approx(samples)
    for each in (diagonal, whole):
        each.update(samples[:, 0].argsort())
    assert diagonal.covariance == pytest.approx(whole.covariance.diagonal())
    assert (diagonal.sigma, *diagonal.mean) == pytest.approx((whole.sigma, *whole.mean))
