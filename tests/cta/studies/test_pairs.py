"""The study's TOML file, as people save and type it."""

import unicodedata

import pytest

from cta.studies.layouts import SCENE, WINDOW, WINDOW_LOCK, layout_of
from cta.studies.ooc.pairs import Pair, read_study
from utils.data.catalog import lookup
from utils.errors import UserError

CLEAN = """margin = 5
[[pair]]  # Für später.
name = "Tiroir fermé"
task = "open the drawer"
context = { window = "open", window_lock = "locked" }
"""


def read(tmp_path, content, layout=SCENE):
    path = tmp_path / 'pairs.toml'
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_study(path, layout)


@pytest.mark.parametrize(
    'content',
    [
        CLEAN,
        CLEAN.replace('\n', '\r\n'),
        CLEAN.replace('\n', '\r'),
        CLEAN.encode('utf-8-sig'),
        unicodedata.normalize('NFD', CLEAN),
        CLEAN.upper().replace('TIROIR FERMÉ', 'Tiroir fermé'),
        CLEAN.replace('open the drawer', ' Open\N{NO-BREAK SPACE} drawer ').replace('window_lock', '"Window lock"'),
    ],
    ids=['clean', 'crlf', 'cr', 'bom', 'decomposed', 'capitals', 'spacing'],
)
def test_every_way_to_save_a_file_gives_the_same_study(tmp_path, content):
    study = read(tmp_path, content)
    assert (study.margin, study.pairs) == (5, (Pair('Tiroir fermé', 0, {WINDOW: 1, WINDOW_LOCK: 0}),))


def test_a_light_is_a_word_a_digit_or_a_truth_value(tmp_path):
    text = '[[pair]]\ntask = "press button 19"\ncontext = { b0 = "On", b1 = 1, b2 = true, b3 = "0", b19 = false }'
    study = read(tmp_path, text, layout_of(lookup('puzzle-4x5-play-v0')))
    assert (study.pairs[0].task, study.pairs[0].context) == (19, {0: 1, 1: 1, 2: 1, 3: 0, 19: 0})


MISTAKES = {
    'not UTF-8': CLEAN.encode('cp1252'),
    'Save it again as UTF-8': CLEAN.encode('utf-16'),
    'line 4.*Quotes must be straight': CLEAN.replace('"open the drawer"', '“open the drawer”'),
    'lists no pairs': '',
    r'no pairs. Each pair is a \[\[pair': CLEAN.replace('[[pair]]', '[pair]'),
    "Unknown key 'pairs'": CLEAN.replace('pair', 'pairs'),
    'margin must be': CLEAN.replace('5', '-1'),
    "Pair 1: Unknown object 'windów'. Did you mean 'window'": CLEAN.replace('window =', '"windów" ='),
    "Unknown task 'open the door'": CLEAN.replace('drawer', 'door'),
    "Unknown state of window '1'.*closed, open": CLEAN.replace('"open",', '1,'),
    "'window' is spelt in two ways": CLEAN.replace('{', '{ Window = "closed",'),
    'needs a task and a context': CLEAN.partition('context')[0],
    'impossible with drawer_lock=locked: it needs drawer_lock=unlocked': CLEAN.replace('window_lock', 'drawer_lock'),
    'impossible with drawer=open': CLEAN.replace('window =', 'drawer ='),
    'in every context': CLEAN.partition('context')[0] + 'context = { drawer = "closed" }',
    'Pair 2: It repeats pair 1': CLEAN + CLEAN.partition('\n')[2].replace('Tiroir', 'Other'),
}


@pytest.mark.parametrize('cause', MISTAKES)
def test_a_mistake_is_refused_with_the_file_and_its_cause(tmp_path, cause):
    with pytest.raises(UserError, match=f'pairs.toml.*{cause}'):
        read(tmp_path, MISTAKES[cause])
