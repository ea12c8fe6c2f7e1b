"""Names stay text in every format."""

import html
import re
import shutil
import subprocess

import pytest
from report_runs import make_run, read_csv

from cta.report import escape
from cta.report.report import write_report

GROUP = '<b>&%_'
AGENTS = ('=1+1', '[x]|$\\bad{$#~^--', '*"雪"\n')


@pytest.fixture(scope='module')
def out(tmp_path_factory):
    root = tmp_path_factory.mktemp('exp')
    for number, agent in enumerate((*AGENTS, GROUP)):
        make_run(root / str(number), agent, GROUP, run_group=GROUP)
    return write_report([root]).parent


def test_names_are_text_in_html(out):
    page = (out / 'report.html').read_text('utf-8')
    assert '<b>' not in page
    assert {GROUP, *AGENTS[:2]} <= set(map(html.unescape, re.findall(r'<th scope="row">(.*?)</th>', page)))


def test_names_are_text_in_markdown(out):
    page = (out / 'report.md').read_text('utf-8')
    assert '<b>' not in page
    assert '\n| &lt;b&gt;&amp;%\\_ | ' in page
    assert r'| \[x\]\|\$\\bad{\$\#\~^-- | ' in page


def test_names_are_text_and_never_formulas_in_csv(out):
    rows = read_csv(out / 'cells.csv')
    assert {row['agent'] for row in rows} == {"'=1+1", AGENTS[1], '*"雪"\\n', GROUP}
    assert {row['run_group'] for row in rows} == {GROUP}
    assert [escape.spreadsheet(x) for x in ('-1.5', '-1+1', '@a', ' +a')] == ['-1.5', "'-1+1", "'@a", "' +a"]


@pytest.mark.skipif(not (shutil.which('pdflatex') and shutil.which('pdftotext')), reason='needs pdflatex and pdftotext')
def test_latex_compiles_and_shows_names_as_text(out):
    (out / 'paper.tex').write_text(
        r'\documentclass{article}\usepackage[T1]{fontenc}\usepackage{booktabs,lmodern}'
        r'\begin{document}\input{success}\end{document}'
    )
    for name in ('paper', 'report'):
        run = subprocess.run(['pdflatex', '-interaction=nonstopmode', name], cwd=out, capture_output=True)
        assert run.returncode == 0, run.stdout[-2000:]
        text = subprocess.check_output(['pdftotext', f'{name}.pdf', '-'], cwd=out, text=True)
        assert all(name in text for name in (GROUP, *AGENTS[:2], 'U+96EA'))
