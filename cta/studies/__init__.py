"""Test the paper's claims: events, the out-of-combination study, and probes of analogies. No agent sees any of it."""
