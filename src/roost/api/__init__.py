"""Thin translations from HTTP onto the layers below."""
