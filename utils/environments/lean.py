"""OGBench's manipulation environments with less Python in each step, which describes the state once and not thrice."""

from typing import Any


def lean(kind: type) -> type:
    """A subclass that gives the same observations and the same info, bit for bit. No physics is touched."""
    from utils.environments import arm  # It imports MuJoCo, which must come after the choice of a renderer.

    class Lean(kind):
        set_control = arm.set_control
        _known: dict[str, Any] | None = None  # Stands for the description during one call of the parent's.

        def compute_ob_info(self) -> dict[str, Any]:
            return super().compute_ob_info() if self._known is None else self._known

        def pre_step(self) -> None:
            """Of the state before a step, only the buttons' heights are read."""
            self._known = {
                f'privileged/button_{i}_pos': self._data.joint(f'buttonbox_joint_{i}').qpos.copy()
                for i in range(getattr(self, '_num_buttons', 0))
            }
            super().pre_step()
            self._known = None

        def compute_observation(self) -> Any:
            self._known = self._observed = super().compute_ob_info()
            observation = super().compute_observation()
            self._known = None
            return observation

        def get_step_info(self) -> dict[str, Any]:
            """`step` asks for this right after the observation."""
            return self._observed

    return Lean
