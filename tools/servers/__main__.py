"""`make cluster`: start the servers, print the variables to export, and run until Ctrl-C."""

import shlex
import signal
import sys
from contextlib import ExitStack, suppress

from tools.servers import BUCKET, Unavailable, aws_variables, find_broker, find_postgres, find_s3


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), ExitStack() as servers:
        print("Starting the servers…", file=sys.stderr)
        try:
            broker = servers.enter_context(find_broker())
            database = servers.enter_context(find_postgres())
        except Unavailable as missing:
            sys.exit(str(missing))
        export("For the tests", TEST_BROKER=broker, TEST_DB_URL=database)
        export("For the command", NEWSMILL_BROKER=broker, NEWSMILL_DB_URL=database)
        try:
            endpoint = servers.enter_context(find_s3())
        except Unavailable as missing:
            print(missing, file=sys.stderr)
        else:
            export(
                f"For S3, with --storage-root s3://{BUCKET}/media",
                TEST_S3_ENDPOINT=endpoint,
                **aws_variables(endpoint),
            )
        print("Ready. Ctrl-C stops the servers and deletes their data.", file=sys.stderr)
        while True:
            signal.pause()


def export(purpose: str, **variables: str) -> None:
    lines = (f"export {name}={shlex.quote(value)}" for name, value in variables.items())
    print(f"# {purpose}", *lines, sep="\n", flush=True)


if __name__ == "__main__":
    main()
