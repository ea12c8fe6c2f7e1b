"""From an action to the arm's joint targets, with the result that OGBench gets, bit for bit.

OGBench spends longer on this than on the physics, because each quaternion is an object around a small array. Here it is
four floats. Rounding depends on the order of the operations, so every sum keeps OGBench's order.
"""

import math
from collections.abc import Sequence
from typing import Any

import mujoco
import numpy as np
from ogbench.manipspace import lie

Quaternion = Sequence[float]  # w, x, y, z.
OPEN = 0.8  # The gripper joint's position at an opening of 1.
TOLERANCE, ITERATIONS = 1e-4, 20  # Of the inverse kinematics.


def set_control(env: Any, action: np.ndarray) -> None:
    """An action moves the pinch point, turns it about the vertical, and opens or closes the gripper."""
    action, data, down = env.unnormalize_action(action), env._data, env._effector_down_rotation.wxyz.tolist()
    turn, grip = action[3:].tolist()
    yaw = _yaw(_orientation(data.site_xmat[env._pinch_site_id]).tolist())
    rotation = _product(_about_z(_yaw(_product(_product(_about_z(turn), _about_z(yaw)), _inverse(down)))), down)
    pinch = (data.site_xpos[env._pinch_site_id] + action[:3]).clip(*env._workspace_bounds)

    to_wrist = env._T_pa.wxyz_xyz.tolist()
    offset = _product(_product(rotation, (0.0, *to_wrist[4:])), _inverse(rotation))[1:]
    wrist = pinch + offset, np.array(_product(rotation, to_wrist[:4]))
    data.ctrl[env._arm_actuator_ids] = _inverse_kinematics(env._ik, *wrist, data.qpos[env._arm_joint_ids])
    opening = min(max(data.qpos[env._gripper_opening_joint_id] / OPEN, 0.0), 1.0)
    data.ctrl[env._gripper_actuator_ids] = 255.0 * min(max(opening + grip, 0.0), 1.0)


def _inverse_kinematics(solver: Any, position: np.ndarray, rotation: np.ndarray, joints: np.ndarray) -> np.ndarray:
    """Damped least squares on the model of the arm alone, which OGBench's `solver` holds."""
    model, data, jacobian, site = solver._model, solver._data, solver._jac, int(solver._site_ids[0])
    site_position, site_matrix, error = data.site_xpos[site], data.site_xmat[site], np.empty(6)
    linear, angular, difference = error[:3], error[3:], np.empty(4)
    data.qpos = joints
    for _ in range(ITERATIONS):
        mujoco.mj_kinematics(model, data)
        np.subtract(position, site_position, out=linear)
        mujoco.mju_negQuat(difference, _orientation(site_matrix))
        mujoco.mju_mulQuat(difference, rotation, difference)
        mujoco.mju_quat2Vel(angular, difference, 1.0)
        if math.sqrt(linear.dot(linear)) <= TOLERANCE and math.sqrt(angular.dot(angular)) <= TOLERANCE:
            break
        mujoco.mj_comPos(model, data)
        mujoco.mj_jacSite(model, data, jacobian[:3], jacobian[3:], site)
        update = jacobian.T @ np.linalg.solve(jacobian @ jacobian.T + solver._damping, error)
        if (largest := max(map(abs, update.tolist()))) > solver._max_angle_change:
            update *= solver._max_angle_change / largest
        mujoco.mj_integratePos(model, data.qpos, update, 1.0)
    return np.asarray(data.qpos)


def _orientation(matrix: np.ndarray) -> np.ndarray:
    quaternion = np.empty(4)
    mujoco.mju_mat2Quat(quaternion, matrix)
    return quaternion


def _yaw(q: Quaternion) -> float:
    w, x, y, z = q
    return float(np.arctan2(2 * (w * z + x * y), 1 - 2 * (y**2 + z**2)))


def _about_z(angle: float) -> Quaternion:
    if (size := math.sqrt(angle * angle)) < 1e-4:  # Near 0, OGBench takes a series.
        return tuple(lie.SO3.from_z_radians(angle).wxyz.tolist())
    return float(np.cos(0.5 * size)), 0.0, 0.0, float(np.sin(0.5 * size)) / size * angle


def _inverse(q: Quaternion) -> Quaternion:
    return q[0], -q[1], -q[2], -q[3]


def _product(first: Quaternion, second: Quaternion) -> Quaternion:
    (w, x, y, z), (a, b, c, d) = first, second
    return (
        -x * b - y * c - z * d + w * a,
        x * a + y * d - z * c + w * b,
        -x * d + y * a + z * b + w * c,
        x * c - y * b + z * a + w * d,
    )
