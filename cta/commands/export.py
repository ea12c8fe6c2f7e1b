"""Write a run's policy as one file that runs with JAX alone.

  cta export RUN_DIR --out=policy.jax

In your program:

  policy = jax.export.deserialize(bytearray(Path('policy.jax').read_bytes()))
  memory = np.zeros((len(observations), policy.in_avals[2].shape[1]), np.float32)  # As an episode starts.
  actions, memory = policy.call(observations, goals, memory)  # At each step.
"""

from cta.options import ExportOptions

Flags = ExportOptions


def run(flags: Flags) -> None:
    from cta.experiments.export import export

    export(flags)
