"""Escape plain text for each output format. Jinja2 escapes it for HTML."""

import re
import unicodedata

LATEX = {char: '\\' + char for char in '&%$#_{}'} | {
    '\\': r'\textbackslash{}',
    '~': r'\textasciitilde{}',
    '^': r'\textasciicircum{}',
    '<': r'\textless{}',
    '>': r'\textgreater{}',
    '|': r'\textbar{}',
    '`': r'\textasciigrave{}',
    '[': '{[}',  # At the start of a row, this and the star would be arguments of the line break before them.
    '*': '{*}',
    '±': r'$\pm$',
    '×': r'$\times$',
    '−': '$-$',
    '–': '--',
    '†': r'\dag{}',
}
for _letter in 'αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ':
    _name = unicodedata.name(_letter).split()[-1].replace('LAMDA', 'LAMBDA')
    LATEX[_letter] = f'$\\{_name.title() if _letter.isupper() else _name.lower()}$'


def latex(text: str) -> str:
    """pdfLaTeX stops at a letter that its fonts lack, so any other beyond Latin-1 is written as its code point."""
    letters = (LATEX.get(char, char if ord(char) < 256 else f'U+{ord(char):04X}') for char in text)
    unligated = (f'{x}{{}}' if text[i : i + 2] in ('--', ',,', "''") else x for i, x in enumerate(letters))
    return ''.join(unligated)


def markdown(text: str) -> str:
    entities = text.replace('&', '&amp;').replace('<', '&lt;').replace('>', '&gt;')
    return re.sub(r'[\\`*_\[\]|~$#]', r'\\\g<0>', entities)


def spreadsheet(text: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running a cell as a formula."""
    return f"'{text}" if re.match(r'\s*[=+\-@]', text) and not re.fullmatch(r'[+-]?[\d.]+', text) else text
