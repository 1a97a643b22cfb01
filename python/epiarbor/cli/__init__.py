"""The `epiarbor` command. A command parses options, runs an analysis and writes its result."""

import gc
import sys

import click

from epiarbor import _core
from epiarbor.cli import batch, demo
from epiarbor.cli.analyses import as_command
from epiarbor.cli.common import failure
from epiarbor.commands.registry import commands
from epiarbor.runtime.errors import InputError, showing_flags

_OBJECTS_BETWEEN_COLLECTIONS = 100_000
_INTERRUPTED = 130

app = click.Group(
    help="Cell-type trees from chromatin data, and replication-timing states from tracks.",
    commands=[
        *(as_command(name, declaration) for name, declaration in commands().items()),
        batch.batch,
        demo.demo,
    ],
    context_settings={"help_option_names": ["-h", "--help"]},
)
click.version_option(_core.VERSION, message="epiarbor %(version)s", help="Print the version.")(app)


def main() -> None:
    """Runs a command. Bad input exits with 2, and a failure of the machine with 1."""
    # Imports and figures make many objects and little garbage, so frequent sweeps are wasted.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    with showing_flags():
        try:
            app(prog_name="epiarbor", standalone_mode=False)
        except click.ClickException as error:
            error.show()
            sys.exit(error.exit_code)
        except click.Abort as abort:
            if not isinstance(abort.__cause__, KeyboardInterrupt):
                raise
            sys.exit(_INTERRUPTED)
        except (InputError, OSError, MemoryError) as error:
            status, message = failure(error)
            print(f"error: {message}", file=sys.stderr)
            sys.exit(status)
        finally:
            # Python would otherwise search every object for garbage as it exits.
            gc.freeze()
