"""The wheel, in a new environment outside the checkout."""

import os
import re
import shutil
import site
import subprocess
import sys
import venv
import zipfile

import pytest
from own_world import TINY, rows, run_in, saved
from paths import HELPERS, ROOT

UV = (sys.executable, '-m', 'uv', '--no-cache')
PACKAGES = ('agents', 'cta', 'utils')


def run(*command, cwd):
    environ = {key: value for key, value in os.environ.items() if key != 'PYTHONPATH'}
    result = subprocess.run(command, cwd=cwd, env=environ, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope='module')
def installed(tmp_path_factory):
    """The new environment's `bin`. It sees this one's libraries, but not an editable install of the checkout."""
    folder = tmp_path_factory.mktemp('install')
    source, env = folder / 'source', folder / 'env'
    for package in PACKAGES:
        shutil.copytree(ROOT / package, source / package, ignore=shutil.ignore_patterns('__pycache__', '.*'))
    for path in ROOT.iterdir():
        if path.is_file():
            shutil.copy(path, source)
    files = {str(path.relative_to(source)) for name in PACKAGES for path in (source / name).rglob('*.*')}
    run(*UV, 'build', '--wheel', '--no-build-isolation', '--python', sys.executable, '-o', folder, source, cwd=folder)
    shutil.rmtree(source)
    (wheel,) = folder.glob('*.whl')
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if '.dist-info' not in name} == {'main.py', *files}
    venv.create(env, symlinks=True)
    run(*UV, 'pip', 'install', '--python', env, '--no-index', '--no-deps', wheel, cwd=folder)
    (libraries,) = env.glob('lib/*/site-packages')
    (libraries / 'libraries.pth').write_text('\n'.join(site.getsitepackages()))
    return env / 'bin'


def test_the_command_trains_from_a_folder_that_has_its_own_utils_and_main(installed, tmp_path):
    shutil.copy(HELPERS / 'own_world.py', tmp_path)
    for name in ('main', *PACKAGES):
        (tmp_path / f'{name}.py').write_text('raise SystemExit("The user\'s own module was imported.")')
    saved(tmp_path / 'walk.npz')
    run(
        installed / 'cta', *TINY, '--dataset=walk.npz', '--env_name=own_world:Point-v0', '--train_steps=2', cwd=tmp_path
    )
    assert rows(run_in(tmp_path / 'exp') / 'eval.csv')[0]['step'] == '2'


@pytest.mark.optimized
def test_the_tutorial_ends_with_an_exported_policy_that_reaches_its_goals(installed, tmp_path):
    for name, code in re.findall(r'```python\n# (\S+)\n(.*?)```', (ROOT / 'docs' / 'tutorial.md').read_text(), re.S):
        (tmp_path / name).write_text(code)
    near, far = re.search(r'near and far \[(.*)\]', run(installed / 'python', 'learn.py', cwd=tmp_path))[1].split()
    assert float(near) > float(far)
    for name in ('flax', *PACKAGES):
        (tmp_path / f'{name}.py').write_text('raise SystemExit("The exported policy needs more than JAX.")')
    assert int(re.search(r'reached (\d+) of 50', run(installed / 'python', 'drive.py', cwd=tmp_path))[1]) >= 45
