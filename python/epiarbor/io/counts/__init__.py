"""Reads counts: tables, matrices of single cells, and fragments."""
