"""The entry point of the `recsys` command, and its exit status."""

import atexit
import gc
import io
import sys
from collections.abc import Sequence

from recsys.cli.messages import format_cli_message
from recsys.cli.parser import build_parser
from recsys.core.errors import UserError, translate_memory_errors


def run_command(argv: Sequence[str] | None) -> None:
    """Parse and run a command line.

    Raises:
        UsageError: `argv` cannot be parsed. The usage has been printed.
        UserError: The command failed for a reason that the user can fix.
    """
    atexit.register(gc.freeze)  # a last collection over torch's objects takes a second
    arguments = build_parser().parse_args(argv)
    from recsys.core.progress import use_message_format  # after parsing, since `--help` does not need tqdm

    with (
        use_message_format(format_cli_message),
        translate_memory_errors("Close other programs, or give the command less data at once."),
    ):
        arguments.command(arguments)


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command line, and return 0, 2 after a UserError, or 130 after Ctrl-C."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a pipe on Windows has a code page, which lacks most characters
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        run_command(argv)
    except UserError as error:
        print(f"recsys: {format_cli_message(error.message)}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("\nStopped. Finished work is kept, and the same command resumes.", file=sys.stderr)
        return 130
    return 0
