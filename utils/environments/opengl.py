"""Choose how MuJoCo reaches OpenGL. It reads MUJOCO_GL once, as it is imported, so each try takes a process."""

import os
import subprocess
import sys

TRIAL = "import mujoco; mujoco.Renderer(mujoco.MjModel.from_xml_string('<mujoco/>'), 8, 8).render()"


def choose_backend() -> None:
    """On Linux without a screen, set MUJOCO_GL to a backend that works, unless the user has set it."""
    if sys.platform != 'linux' or any(map(os.environ.get, ('MUJOCO_GL', 'DISPLAY', 'WAYLAND_DISPLAY'))):
        return
    for backend in ('egl', 'osmesa'):
        trial = subprocess.run(
            [sys.executable, '-P', '-c', TRIAL], env=os.environ | {'MUJOCO_GL': backend}, capture_output=True
        )
        if not trial.returncode:
            os.environ['MUJOCO_GL'] = backend
            return
