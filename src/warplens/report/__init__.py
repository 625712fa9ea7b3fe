"""Renderers: plain functions of a Profile."""
