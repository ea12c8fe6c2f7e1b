"""Write one HTML page that holds its own images and videos."""

import base64
import os
from pathlib import Path
from typing import Any

import jinja2

from cta.diagnosis.words import counted, joined
from utils.errors import UserError
from utils.files import write_text


def check_out(out: Path, *suffixes: str) -> Path:
    """The file to write, or a refusal before any work is done."""
    out = out.expanduser()
    if out.suffix not in suffixes or out.is_dir():
        raise UserError(f'--out must name a file that ends in {" or ".join(suffixes)}, not {out}.')
    folder = next(parent for parent in out.absolute().parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise UserError(f'Cannot write {out}, since {folder} is not a writable folder. Choose another --out.')
    return out


def write_page(template: str, out: Path, **content: Any) -> None:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader('cta.diagnosis'),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters['data'] = lambda content, kind: f'data:{kind};base64,{base64.b64encode(content).decode()}'
    templates.filters.update(counted=counted, joined=joined)
    out.parent.mkdir(parents=True, exist_ok=True)
    write_text(out, templates.get_template(f'{template}.html.jinja').render(content))
