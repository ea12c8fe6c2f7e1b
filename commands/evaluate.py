"""Score a saved run. Its logs are left as they are; flags that are not given are the run's own.

cta evaluate RUN_DIR --eval_episodes=50 --video_episodes=1
"""

import contextlib
import dataclasses
from importlib.metadata import version
from pathlib import Path
from typing import Any

from commands.parts.flags import RunFlags, ScoringFlags, flag
from commands.parts.scores import print_scores
from utils.console import say
from utils.errors import UserError


@dataclasses.dataclass(frozen=True, kw_only=True)
class Flags(ScoringFlags, RunFlags):
    seed: int | None = flag(None, "the seed of the episodes (default: the run's)", 0)


def run(flags: Flags) -> None:
    from commands.parts.plan import PAPER, check_scoring, scoring_of
    from commands.parts.record import SCORING
    from commands.parts.saved import Saved
    from utils.rollout.scoring import Scorer
    from utils.rollout.workers import usable_cores

    saved = Saved.open(flags.run_dir, flags.restore_epoch)
    if not saved.flags['env_name']:
        raise UserError(f'{saved.folder} was trained without --env_name, so there is nowhere to score it.')
    own = saved.flags | {'eval_episodes': saved.flags['eval_episodes'] or PAPER['eval_episodes']}
    filled: dict[str, Any] = {key: own[key] for key in SCORING if getattr(flags, key) is None}
    flags = dataclasses.replace(flags, **filled)
    if not flags.eval_episodes:
        raise UserError('--eval_episodes must be at least 1 here.')
    check_scoring(flags, saved.flags['agent']['discrete'])
    seed, scoring = saved.flags['seed'] if flags.seed is None else flags.seed, scoring_of(flags)
    with contextlib.closing(Scorer(saved.flags['env_name'], flags.workers or usable_cores())) as scorer:
        policy = saved.policy(flags.agent, flags.eval_on_cpu, acts=True)
        say(f'Evaluating in {saved.flags["env_name"]}, under MuJoCo {version("mujoco")}.')
        print_scores(saved.step, {f'of {scoring.episodes} per task': scorer.score(policy, seed, scoring)})
        scorer.film(policy, seed, scoring, Path(saved.folder, 'videos'), saved.step)
