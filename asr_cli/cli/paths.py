"""Click types for path parameters. Unlike a bare `Path`, they support shell completion."""

from pathlib import Path

import click


class OutputPathType(click.Path):
    """Marks a parameter as an output. The overwrite policy protects all other path parameters as inputs."""


OUTPUT_FILE = OutputPathType(path_type=Path, readable=False, dir_okay=False)
OUTPUT_PATH_STRING = OutputPathType(readable=False)
"""A string, since a trailing slash marks a directory."""
PATH = click.Path(path_type=Path, readable=False)
FILE = click.Path(path_type=Path, readable=False, dir_okay=False)
EXISTING_PATH = click.Path(path_type=Path, exists=True)
EXISTING_FILE = click.Path(path_type=Path, exists=True, dir_okay=False)
PATH_OR_DASH = click.Path(path_type=Path, allow_dash=True)
PATH_STRING = click.Path(readable=False)
"""A string, since a model's name may be a Hub ID."""
