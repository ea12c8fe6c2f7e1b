"""What flags resolve to, and which are refused. None of it reads data."""

import json
import shlex

import pytest
from paths import ROOT

import agents
from utils.data.catalog import TABLE1

SCENE = '--env_name=scene-play-v0'
LAPTOP_CUBE = '--env_name=cube-single-play-v0 --preset=laptop'


@pytest.fixture
def resolved(cli):
    def run(line):
        record = json.loads(cli(*shlex.split(line), '--dry_run').stdout)
        return record | record['agent']

    return run


def test_hyperparameters_sh_spells_out_what_the_bare_commands_use(resolved):
    lines = [
        line.split()[2:] for line in (ROOT / 'hyperparameters.sh').read_text().splitlines() if line[:6] == 'python'
    ]
    assert [line[:2] for line in lines] == [
        [f'--env_name={data}', f'--agent=agents/{agent}.py'] for data in TABLE1 for agent in agents.TABLE1
    ]
    for line in lines:
        assert resolved(' '.join(line)) == resolved(' '.join(line[:2]))


@pytest.mark.parametrize(
    ('line', 'expected'),
    [
        (SCENE, {'agent_name': 'cta', 'subgoal_steps': 10, 'batch_size': 256, 'train_steps': 10**6, 'lr': 3e-4}),
        (SCENE, {'dataset': 'official', 'eval_episodes': 50, 'video_episodes': 0, 'standardize': False}),
        ('--agent=hiql_dual --env_name=cube-triple-play-v0', {'subgoal_steps': 30, 'batch_size': 1024}),
        ('--env_name=puzzle-4x5-play-v0', {'subgoal_steps': 20, 'batch_size': 512, 'borrowed_settings': None}),
        (f'--agent=gciql_dual {SCENE}', {'actor_loss': 'awr', 'alpha': 10, 'batch_size': 1024}),
        ('--agent=hiql --env_name=humanoidmaze-large-navigate-v0', {'subgoal_steps': 100, 'discount': 0.995}),
        (
            '--agent=crl --env_name=antmaze-giant-stitch-v0',
            {'actor_p_randomgoal': 0.5, 'alpha': 0.1, 'discount': 0.995},
        ),
        ('--agent=hiql --env_name=antmaze-large-explore-v0', {'actor_p_randomgoal': 1, 'high_alpha': 10}),
        ('--agent=gcbc --env_name=antmaze-large-explore-v0', {'actor_p_trajgoal': 1}),
        ('--agent=qrl --env_name=cube-double-noisy-v0', {'alpha': 0.03}),
        ('--agent=ota --env_name=antmaze-large-navigate-v0', {'subgoal_steps': 25, 'borrowed_settings': None}),
        ('--agent=saw --env_name=cube-single-play-v0', {'kl_alpha': 0.3, 'expectile': 0.9, 'borrowed_settings': None}),
        ('--agent=saw --env_name=visual-scene-play-v0', {'kl_alpha': 3, 'share_goal_rep': True, 'p_aug': 0.5}),
        ('--agent=sharsa --env_name=humanoidmaze-giant-navigate-v0', {'subgoal_steps': 50, 'discount': 0.999}),
        ('--agent=dqc --env_name=puzzle-4x6-play-v0', {'policy_chunk_size': 1, 'kappa_b': 0.7, 'batch_size': 4096}),
        (f'--agent=sharsa {SCENE}', {'eval_on_cpu': False}),
        (f'--agent=sharsa {SCENE} --preset=quick', {'eval_on_cpu': True}),
        (f'--agent=dqc {SCENE}', {'kappa_b': 0.93, 'borrowed_settings': 'dqc on cube-triple-play-v0'}),
        ('--agent=gciql --env_name=antsoccer-arena-navigate-v0', {'alpha': 0.1}),
        (
            '--agent=hiql --env_name=visual-scene-play-v0',
            {'encoder': 'impala_small', 'p_aug': 0.5, 'low_actor_rep_grad': True, 'train_steps': 500_000},
        ),
        ('--agent=crl --env_name=visual-antmaze-medium-navigate-v0', {'p_aug': 0, 'batch_size': 256}),
        (
            '--agent=qrl --env_name=powderworld-easy-play-v0',
            {'discrete': True, 'actor_loss': 'awr', 'alpha': 3, 'eval_temperature': 0.3},
        ),
        ('--env_name=antmaze-large-navigate-v0', {'borrowed_settings': "OGBench's hiql on this dataset"}),
        (f'{SCENE} --preset=quick --agent.rank 2 --train_steps=7', {'rank': 2, 'train_steps': 7, 'standardize': True}),
        ('--env_name=pointmaze-medium-navigate-v0 --preset=quick', {'dual_steps': 6000}),
        ('--env_name=pointmaze-medium-navigate-v0 --preset=quick --agent=crl', {'alpha': 0.3, 'lr': 5e-3}),
        ('--env_name=pointmaze-medium-navigate-v0 --agent=crl', {'alpha': 0.03, 'lr': 3e-4}),
        ('--env_name=pointmaze-giant-stitch-v0 --preset=quick --agent=gciql', {'discount': 0.995}),
        (f'{SCENE} --preset=laptop', {'dual_steps': 30_000, 'standardize': False, 'actor_p_randomgoal': 0.5}),
        (f'{SCENE} --preset=laptop --agent=gcbc', {'actor_p_randomgoal': 0, 'actor_geom_sample': True}),
        ('--env_name=visual-scene-play-v0 --preset=laptop', {'dual_steps': 40_000, 'high_alpha': 0.2}),
        (f'{SCENE} --preset=laptop --dual_steps=0', {'dual_steps': None}),
        (f'{SCENE} --preset=laptop --dual_from=x', {'dual_steps': None}),
        (f'{SCENE} --preset=laptop --agent=hiql', {'dual_steps': None}),
        (LAPTOP_CUBE, {'gc_negative': False, 'dual_gc_negative': True, 'high_alpha': 20}),
        (f'{LAPTOP_CUBE} --dual_steps=0', {'dual_gc_negative': None}),
        (f'{LAPTOP_CUBE} --dual_from=x', {'dual_gc_negative': None}),
        (f'{LAPTOP_CUBE} --agent=hiql', {'gc_negative': True, 'dual_gc_negative': None, 'high_alpha': 1}),
        (f'{SCENE} --preset=laptop --agent=scout', {'train_steps': 20_000}),
        (f'{SCENE} --agent.rep_hidden_dims="(8, 4)" --agent.lr=1', {'rep_hidden_dims': [8, 4], 'lr': 1.0}),
        (f'{SCENE} --agent.layer_norm=false --eval_on_cpu=0', {'layer_norm': False, 'eval_on_cpu': False}),
    ],
)
def test_published_settings_apply_and_flags_override_them(resolved, line, expected):
    record = resolved(line)
    assert {key: record[key] for key in expected} == expected


@pytest.mark.parametrize(
    ('line', 'cause'),
    [
        (f'--agent=agents/hiql_analgy.py {SCENE}', "Did you mean 'hiql_analogy'"),
        ('--env_name=scene-paly-v0', "Did you mean 'scene-play-v0'"),
        (f'{SCENE} --agent.subgoal_step=3', "Did you mean '--agent.subgoal_steps'"),
        (f'{SCENE} --train_step=3', "Did you mean '--train_steps'"),
        (f'{SCENE} --preset=quik', "Did you mean 'quick'"),
        (f'{SCENE} --agent=agents/cta.py --agent.tr_latent_dim=8', 'tr_latent_dim is --agent.rank here.'),
        (f'{SCENE} --agent=agents/dualhiql.py --agent.use_analogy=True', '--agent=hiql_dual here, or --agent=hiql_an'),
        (f'{SCENE} --agent=hiql_analogy --agent.tr_latent_dim=8', 'which this agent does not have. Leave it out'),
        (f'{SCENE} --agent=hiql_dual --agent.use_analogy=True', '--agent=hiql_analogy here'),
        ('swep', "Did you mean 'sweep'"),
        ('--env_name=cube-double-play-singletask-task2-v0', '--env_name=cube-double-play-v0'),
        (f'{SCENE} --agent.discount=1', 'discount must be above 0 and below 1'),
        (f'{SCENE} --agent.lr=nan', 'lr takes a number'),
        (f'{SCENE} --agent.batch_size=2.5', 'batch_size takes a whole number'),
        (f'{SCENE} --agent.rep_hidden_dims=8,0', 'sizes of at least 1'),
        (f'{SCENE} --train_steps=0', 'train_steps must be at least 1'),
        (f'{SCENE} --agent.value_p_curgoal=0.3', 'must sum to 1'),
        (f'{SCENE} --agent.p_aug=0.5', 'p_aug has no effect'),
        (f'{SCENE} --agent=gcbc --agent.discount=0.9', 'discount has no effect'),
        (f'{SCENE} --agent=gcbc --dual_steps=5', 'no dual representation'),
        (f'{SCENE} --dual_from=x --agent.dual_expectile=0.9', 'dual_expectile has no effect'),
        (f'{SCENE} --dual_gc_negative=False', 'no effect without --dual_steps'),
        (f'{SCENE} --dual_from=x --dual_steps=5', 'only one of'),
        (f'{SCENE} --restore_epoch=5', 'no effect without --restore_path'),
        (f'{SCENE} --freeze_dual', '--freeze_dual has no effect without --restore_path'),
        (f'{SCENE} --restore_path=run --freeze_dual --agent=gcbc', 'gcbc has no dual representation'),
        (f'{SCENE} --restore_path=run --freeze_dual --agent.dual_expectile=0.9', 'already trained'),
        (f'{SCENE} --seed=1 --seeds=0-3', 'not both'),
        (f'{SCENE} --precision=bf16', "Did you mean 'bfloat16'?"),
        (f'{SCENE} --seeds=3-1', '--seeds takes'),
        (f'{SCENE} --run_group=../up', 'within --save_dir'),
        (f'{SCENE} --agent.encoder=impala_small', 'are states'),
        ('--env_name=visual-scene-play-v0 --agent.encoder=None', 'need an encoder'),
        ('--env_name=visual-scene-play-v0 --agent=scout', 'cannot read images'),
        ('--env_name=powderworld-easy-play-v0 --agent=crl --agent.actor_loss=ddpgbc', 'continuous actions'),
        ('--env_name=antmaze-large-navigate-v0 --dataset=generated', 'expert polic'),
    ],
)
def test_a_mistake_is_refused_with_its_cause(cli, line, cause):
    result = cli(*shlex.split(line), '--dry_run', ok=False)
    assert cause in result.stderr
    assert len(result.stderr.splitlines()) == 1


def test_a_runs_folder_depends_on_what_changes_its_weights_and_on_nothing_else(resolved):
    def folder(flags):
        return resolved(f'{SCENE} {flags}')['run_dirs'][0]

    same = ('--log_interval=7', '--workers=1', '--eval_episodes=3', '--train_steps=9', '--agent.lr=3e-4', '--wandb=0')
    assert {folder(flags) for flags in same} == {folder('')}
    cosine = '--agent.lr_schedule=cosine'
    others = ('', '--agent.lr=1e-3', '--dataset=generated', '--dataset_episodes=5', '--dual_steps=5', '--seed=1')
    others += (cosine, f'{cosine} --train_steps=9', '--precision=bfloat16', '--dual_steps=5 --dual_gc_negative=False')
    assert len({folder(flags) for flags in others}) == len(others)
    assert folder('--dual_steps=5 --dual_gc_negative=True') == folder('--dual_steps=5')
