"""Runs a stage's work on Ray: a private one on this machine, or a cluster with which it shares only storage.

`dispatch` sends an order to `driver`, directly or as a job through `remote`. The driver starts each `worker`.
"""
