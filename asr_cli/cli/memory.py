"""Pausing the garbage collector."""

import gc

import click


def disable_garbage_collection() -> None:
    """Disable it until the command ends. Transcripts have no reference cycles, and it takes 20 % of a large run."""
    gc.disable()
    click.get_current_context().call_on_close(gc.enable)
