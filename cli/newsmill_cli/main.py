"""The entry point: the list of commands, and what becomes of errors."""

import os
import signal
import sys

import click

from newsmill.errors import NewsmillError
from newsmill_cli.commands import archive, demo, inspection, pages, repair, running, setup
from newsmill_cli.logs import report_error
from newsmill_cli.options import setting_options


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)  # in the order of use, not of the alphabet


@click.group(
    cls=_Commands,
    params=setting_options(shown=()),
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="Start with `newsmill demo`. Exit status: 0; 1 if a URL failed; 2 for bad usage.",
)
@click.version_option(package_name="newsmill", prog_name="newsmill")
def newsmill() -> None:
    """Turn news URLs into clean articles, with their pictures and video."""


for command in (
    demo.demo,
    running.run,
    running.load,
    running.serve,
    inspection.status,
    inspection.trace,
    repair.dlq,
    repair.replay,
    repair.rebuild,
    archive.export,
    pages.parse,
    setup.migrate,
    setup.settings,
):
    newsmill.add_command(command)


def main() -> None:
    try:
        status = newsmill.main(prog_name="newsmill", standalone_mode=False)
        sys.stdout.flush()
    except click.ClickException as error:
        error.show()
        status = 2
    except NewsmillError as error:
        report_error(error)
        status = 2
    except click.Abort:
        status = 128 + signal.SIGINT
    except BrokenPipeError:  # as after `| head`; Python would flush again, and complain
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 128 + signal.SIGPIPE
    sys.exit(status or 0)
