"""Orthogonal iteration (Lu, Hager and Mjolsness 2000), with a weight for each point."""

import numpy as np

from lbc_pose.compiled import compiled


@compiled()
def orthogonal_step(
    points: np.ndarray, rays: np.ndarray, weights: np.ndarray, rotation: np.ndarray, translation: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Lower the object-space error sum(w |(I - V)(R p + t)|^2), where V projects onto a point's ray."""
    shares = weights / weights.sum()
    sights = rays / np.sqrt((rays**2).sum(axis=1)).reshape(-1, 1)
    weighted_sights = sights * shares.reshape(-1, 1)

    # Absolute orientation of the points onto their own projections on the rays.
    on_rays = weighted_sights * ((points @ rotation.T + translation) * sights).sum(axis=1).reshape(-1, 1)
    left, _, right = np.linalg.svd(on_rays.T @ (points - shares @ points))
    left[:, 2] *= np.sign(np.linalg.det(left @ right))
    rotation = left @ right

    turned = points @ rotation.T
    pull = (turned * sights).sum(axis=1) @ weighted_sights - shares @ turned
    return rotation, np.linalg.solve(np.eye(3) - weighted_sights.T @ sights, pull)
