"""Tests of the paper's claims: the out-of-combination study, and probes of analogies. No agent uses this code."""
