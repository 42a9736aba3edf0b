"""Textbook alternatives to the default parts, with one module for each slot."""
