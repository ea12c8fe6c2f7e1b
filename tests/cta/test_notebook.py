"""The example notebook, in a real kernel."""

import re

import nbclient
import nbformat
from paths import ROOT

# One seed of two agents that compile quickly. The tutorial's test trains `cta` on the same data.
PARAMETERS = """
agents = {'gcbc': 'GCBC', 'gcivl': 'GCIVL'}
settings = {'gcbc': {'batch_size': 128}, 'gcivl': {'batch_size': 128, 'value_hidden_dims': '16'}}
seeds = [0]
"""


def test_the_notebook_goes_from_data_to_a_comparison(tmp_path):
    notebook = nbformat.read(ROOT / 'examples' / 'compare.ipynb', as_version=4)
    (parameters,) = (cell for cell in notebook.cells if 'parameters' in cell.metadata.get('tags', ()))
    parameters.source = PARAMETERS
    nbclient.execute(notebook, cwd=str(tmp_path), kernel_name='python3')
    outputs = (output for cell in notebook.cells for output in cell.get('outputs', ()))
    *_, scores, figure, windy = (output.data for output in outputs if output.output_type == 'execute_result')
    means = dict(re.findall(r'^(GC\w+) +([\d.]+)', scores['text/plain'], re.MULTILINE))
    assert means.keys() == {'GCBC', 'GCIVL'}
    assert float(means['GCBC']) >= 80
    assert 'image/png' in figure
    assert (tmp_path / 'curves.pdf').read_bytes().startswith(b'%PDF')
    # The wind was not in the data, so it costs success.
    assert 0 < 100 * float(re.search(r'^GCBC +([\d.]+)', windy['text/plain'], re.MULTILINE)[1]) < float(means['GCBC'])
