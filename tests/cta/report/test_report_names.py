"""Names stay text in every format."""

import html
import re
import shutil
import subprocess

import pytest
from report_runs import make_run, read_csv

from cta.options import ReportOptions
from cta.report import escape
from cta.report.report import write_report

GROUP, NAME = '<b>&%_', '=a_b & <i>'
AGENTS = ('=1+1', '[x]|$\\bad{$#~^--', '*"雪"\n')


@pytest.fixture(scope='module')
def out(tmp_path_factory):
    root = tmp_path_factory.mktemp('exp')
    for number, agent in enumerate((*AGENTS, GROUP, 'cta')):
        make_run(root / str(number), agent, GROUP, run_group=GROUP)
    agents = dict.fromkeys((*AGENTS, GROUP), '') | {'cta': NAME}
    return write_report(ReportOptions(dirs=[root], agents=agents, env_names={GROUP: f'={GROUP}'})).parent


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
    assert {row['agent'] for row in rows} == {"'=1+1", AGENTS[1], '*"雪"\\n', GROUP, f"'{NAME}"}
    assert {row['run_group'] for row in rows} == {GROUP}
    assert [escape.spreadsheet(x) for x in ('-1.5', '-1+1', '@a', ' +a')] == ['-1.5', "'-1+1", "'@a", "' +a"]


@pytest.mark.skipif(not (shutil.which('pdflatex') and shutil.which('pdftotext')), reason='needs pdflatex and pdftotext')
def test_latex_fits_a_two_column_paper_and_shows_names_as_text(out):
    (out / 'paper.tex').write_text(
        r'\documentclass[twocolumn]{article}\usepackage[textwidth=6.75in,columnsep=0.25in]{geometry}'
        r'\usepackage[T1]{fontenc}\usepackage{booktabs,graphicx,lmodern}\begin{document}'
        r'\input{success-paper}\noindent\includegraphics{curves-time}\par\noindent\includegraphics{iqm}\end{document}'
    )
    for name in ('paper', 'report'):
        run = subprocess.run(['pdflatex', '-interaction=nonstopmode', name], cwd=out, capture_output=True)
        assert run.returncode == 0, run.stdout[-2000:]
        assert name == 'report' or b'Overfull' not in run.stdout
        text = subprocess.check_output(['pdftotext', '-layout', f'{name}.pdf', '-'], cwd=out, text=True)
        assert all(name in text for name in (GROUP, *AGENTS[:2], 'U+96EA', NAME))


def test_a_users_names_are_text_in_every_format(out):
    assert "'" + NAME in {row['agent'] for row in read_csv(out / 'success.csv')}
    assert "'=" + GROUP in read_csv(out / 'success.csv')[0]
    assert '<th scope="row">=a_b &amp; &lt;i&gt;</th>' in (out / 'report.html').read_text('utf-8')
    assert '\n=a\\_b \\& \\textless{}i\\textgreater{} & ' in (out / 'success-paper.tex').read_text('utf-8')
    assert escape.latex('λ Δ') == r'$\lambda$ $\Delta$'
