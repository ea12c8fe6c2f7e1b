"""Show a stretch of one episode of a dataset, as an HTML page with a video and plots, or as an MP4.

cta render ~/.ogbench/data/scene-play-v0-val.npz --episode=3 --start=200 --steps=300
"""

from cta.options import RenderOptions

Flags = RenderOptions


def run(flags: Flags) -> None:
    from cta.diagnosis.stretch import render

    print(render(flags))
