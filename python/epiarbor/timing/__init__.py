"""Replication timing: its states, its switches and its zones."""
