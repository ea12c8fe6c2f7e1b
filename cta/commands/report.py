"""Turn run folders into one HTML page, with Markdown, CSV and LaTeX tables, and PDF and PNG figures.

cta report exp/ --out=results
cta report exp/ --agents='hiql=HIQL,cta=CTA (ours)' --env_names=scene-play-v0=Scene --ablation=subgoal_steps
"""

from cta.options import ReportOptions

Flags = ReportOptions


def run(flags: Flags) -> None:
    from cta.report.report import write_report

    write_report(flags)
