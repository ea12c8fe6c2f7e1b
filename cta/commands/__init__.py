"""One module per verb: flags in, one call out. Each imports JAX or MuJoCo only inside `run`."""
