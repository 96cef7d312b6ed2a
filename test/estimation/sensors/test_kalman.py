import numpy as np
import pytest
from filterpy import kalman as filterpy
from scipy.stats import multivariate_normal

from lbc_pose.estimation.sensors import kalman


def random_covariance(rng, size):
    root = rng.normal(size=(size, size)) * rng.uniform(0, 1, size) ** 2
    return root @ root.T + 1e-6 * np.eye(size)


@pytest.mark.parametrize("seed", range(3))
def test_the_update_is_filterpy_s_and_its_gate_changes_nothing(seed):
    rng = np.random.default_rng(seed)
    state, covariance, noise = rng.normal(size=7), random_covariance(rng, 7), random_covariance(rng, 3)
    jacobian, innovation = rng.normal(size=(3, 7)), rng.normal(size=3)
    expected = filterpy.update(
        state, covariance, innovation + jacobian @ state, noise, jacobian, return_all=True
    )
    before = state.copy()
    chi_square, log_density = kalman.update(state, covariance, innovation, jacobian, noise, 0.0)
    assert (state == before).all() and log_density == pytest.approx(
        multivariate_normal(cov=expected[4]).logpdf(innovation)
    )
    kalman.update(state, covariance, innovation, jacobian, noise, 1.01 * chi_square)
    np.testing.assert_allclose(state, expected[0], atol=1e-7)
    np.testing.assert_allclose(covariance, expected[1], atol=1e-7)
