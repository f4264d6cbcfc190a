"""Propose structures. Nothing here fits one."""
