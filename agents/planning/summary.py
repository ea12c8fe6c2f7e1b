"""What scout tells the user about their data, before it trains."""

import numpy as np

from agents.planning.skill_set import SkillSet
from agents.planning.skills import segments
from utils.data.dataset import Dataset

FEW_COLUMNS = 4  # A thousand cells resolve no more dimensions than this.
LISTED = 12


def summary(dataset: Dataset, found: SkillSet) -> str:
    """The objects, the skills and the share of the data that they cover, with a warning if the data does not suit."""
    columns = found.object_columns
    if not found.resting.any():
        text = f'No object rests, so scout plans routes on {len(found.cells):,} cells of columns {columns.tolist()}.'
        if len(columns) > FEW_COLUMNS:
            text += (
                f'\nThis data does not suit scout: its cells are too coarse for {len(columns)} columns. '
                'Name the few that matter in --goal_columns, or use another agent.'
            )
        return text
    first, last, labels = segments(dataset, found)
    shares = np.bincount(labels + 1, last - first, len(found.masks) + 1)[1:] / (last - first).sum()
    objects = sorted({tuple(columns[mask].tolist()) for mask in found.same_object})
    lines = [
        f'Objects: {len(objects)}, in columns {", ".join(str(list(x)) for x in objects)}.',
        f'Skills: {len(shares)}, which cover {shares.sum():.0%} of the data.',
    ]
    for skill, mask in enumerate(found.masks[:LISTED]):
        needs = columns[found.forbidden[skill].any(1)].tolist()
        lines.append(
            f'  changes {columns[mask].tolist()} in {found.durations[skill]:.0f} steps: '
            f'{(labels == skill).sum():,} segments, {shares[skill]:.1%} of the data'
            + f'; depends on {needs}'
            * bool(needs)
        )
    lines += [f'  and {len(shares) - LISTED} more'] * (len(shares) > LISTED)
    if shares.sum() < 1 / 3:
        lines.append('This data does not suit scout: most of it shows no regular skill. Expect little success.')
    return '\n'.join(lines)
