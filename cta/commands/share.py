"""Copy a run into a folder of about a seventh of one checkpoint's size, to publish or to commit.

  cta share RUN_DIR pretrained/my-run

The copy has the run's settings, its logs and one checkpoint's weights in float16. Every command takes it as a run,
and so do --dual_from and --restore_path. It has no optimiser state, so it cannot be resumed.
"""

from cta.options import ShareOptions

Flags = ShareOptions


def run(flags: Flags) -> None:
    from cta.experiments.share import share

    share(flags)
