"""Turning an Alertmanager configuration into a Tocsin one."""
