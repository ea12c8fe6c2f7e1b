"""The names that the CTA authors' code has for our agents and settings."""

from collections.abc import Collection, Mapping

from utils.errors import UserError, unknown

AUTHORS_AGENTS = {'dualgcivl': 'gcivl_dual', 'dualgciql': 'gciql_dual', 'dualhiql': 'hiql_dual'}
AUTHORS_KEYS = {  # Our key, and how to give its value where that differs.
    'tr_latent_dim': ('rank', ''),
    'tr_anchor_hidden_dims': ('anchor_hidden_dims', ', without the last size, which is --agent.feature_dim'),
    'tr_delta_hidden_dims': ('displacement_hidden_dims', ', without the last size, which is --agent.feature_dim'),
    'policy_rep_grad_stop': ('low_actor_rep_grad', ', with the opposite value'),
    **{f'goal_repr_{x}': (f'rep_{x}', '') for x in ('dim', 'hidden_dims')},
    **{f'dual_repr_{x}': (f'dual_{x}', '') for x in ('dim', 'hidden_dims', 'expectile')},
}


def our_name(agent: str, settings: Mapping[str, str]) -> str:
    """The name here of one of their agents, given its settings as text."""
    analogy = agent == 'dualhiql' and settings.get('use_analogy') == 'True'
    return 'hiql_analogy' if analogy else AUTHORS_AGENTS.get(agent, agent)


def unknown_setting(key: str, valid: Collection[str]) -> UserError:
    if key == 'use_analogy':
        return UserError("The CTA authors' --agent.use_analogy=True is --agent=hiql_analogy here. Leave it out.")
    if key not in AUTHORS_KEYS:
        return unknown('setting', f'--agent.{key}', (f'--agent.{name}' for name in valid))
    ours, how = AUTHORS_KEYS[key]
    rest = how if ours in valid else ', which this agent does not have. Leave it out'
    return UserError(f"The CTA authors' --agent.{key} is --agent.{ours} here{rest}.")
