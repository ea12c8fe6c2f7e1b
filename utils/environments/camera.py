"""Draw an observation of one of OGBench's simulators, by posing the simulator as the observation says."""

from typing import Any

import numpy as np

from utils.data.catalog import DatasetSpec
from utils.environments.make import make_env

SIDE = 240  # Of an image, in pixels.
TABLE_CENTRE = (0.425, 0, 0)  # An observation holds positions in decimetres from here.
GRAIN = 0.004  # Meshes keep no detail below this many metres, which is less than a pixel.
FINGER_LINKS = (1, 0, 1, -1) * 2  # Each joint of the two fingers, as a multiple of the one that is observed.


def can_pose(dataset_spec: DatasetSpec) -> bool:
    """A humanoid's observation leaves out its heading."""
    return dataset_spec.uses_mujoco and not dataset_spec.visual and dataset_spec.family != 'humanoidmaze'


class Camera:
    """It runs in a worker process. Without shadows or antialiasing, software renders several times as fast."""

    def __init__(self, dataset_spec: DatasetSpec) -> None:
        self._manipulation = dataset_spec.manipulation
        options = {'visualize_info': False} if self._manipulation else {}
        self._env = env = make_env(dataset_spec.env_id, renders=True, width=SIDE, height=SIDE, **options).unwrapped
        import mujoco  # Only now, since `make_env` chooses its backend.

        env.model.vis.quality.offsamples = env.model.vis.quality.shadowsize = 0
        env.model.light_castshadow[:] = env.model.mat_reflectance[:] = 0
        coarsen_meshes(env.model)
        self._renderer = mujoco.Renderer(env.model, SIDE, SIDE)
        self._view = 'front' if self._manipulation else env.custom_camera
        if not self._manipulation:
            env.model.geom('target').rgba = 0

    def draw(self, observations: np.ndarray) -> np.ndarray:
        """Images (N, SIDE, SIDE, 3) of observations (N, size)."""
        images = []
        for observation in observations:
            pose(self._env, observation, self._manipulation)
            self._renderer.update_scene(self._env.data, self._view)
            images.append(self._renderer.render())
        return np.array(images)


def coarsen_meshes(model: Any) -> None:
    """Merge a mesh's vertices within each cell of a grid, and drop the triangles that collapse.

    The arm has 200,000 triangles, on which a software renderer would spend most of its time. A model that
    has been coarsened is fit only for drawing.
    """
    for mesh, (first, count) in enumerate(zip(model.mesh_faceadr, model.mesh_facenum, strict=True)):
        vertices = model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]]
        _, merged, cells = np.unique(np.round(vertices / GRAIN), axis=0, return_index=True, return_inverse=True)
        faces = model.mesh_face[first : first + count]
        faces[:] = merged[cells[faces]]
        kept = (faces != np.roll(faces, 1, axis=1)).all(1)
        model.mesh_facenum[mesh] = kept.sum()
        for corners in model.mesh_face, model.mesh_facenormal, model.mesh_facetexcoord:
            corners[first : first + kept.sum()] = corners[first : first + count][kept]


def pose(env: Any, observation: np.ndarray, manipulation: bool) -> None:
    """Put an unwrapped environment at rest in the state that it observed."""
    if not manipulation:
        env.set_state(observation[: env.model.nq], np.zeros(env.model.nv))
        return
    cubes, buttons = (getattr(env, f'_num_{kind}', 0) for kind in ('cubes', 'buttons'))
    arm, cubes, buttons, slides = np.split(observation, np.cumsum([19, 9 * cubes, 4 * buttons]))
    cubes, buttons = cubes.reshape(-1, 9), buttons.reshape(-1, 4)
    qpos = [
        arm[:6],
        np.multiply(FINGER_LINKS, arm[17] * 0.8 / 3),
        np.column_stack([cubes[:, :3] / 10 + TABLE_CENTRE, cubes[:, 3:7]]).ravel(),
        buttons[:, 2] / 120,
        slides[::2] / (18, 15)[: len(slides)],  # The drawer and the window.
    ]
    states = [(buttons[:, 1] > 0.5).astype(int)] if len(buttons) else []
    env.set_state(np.concatenate(qpos), np.zeros(env.model.nv), *states)
