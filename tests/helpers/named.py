"""`switches` as a user's own environment, with a name that could be taken for markup or a formula."""

import gymnasium

from utils.worlds import switches

NAME = '=_a_ <b>&amp;</b> $\\bad{$ "><img src=x>'


class Named(switches.Switches):
    def __init__(self, render_mode=None):
        super().__init__(render_mode)
        self.task_infos[-1]['task_name'] = NAME


gymnasium.register('Named-v0', Named, max_episode_steps=12)
