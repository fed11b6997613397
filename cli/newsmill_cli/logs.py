"""Standard error: short lines for a terminal, JSON lines for anything else."""

import json
import logging
import re
import sys
from datetime import UTC, datetime

_STANDARD = {*vars(logging.makeLogRecord({})), "message", "asctime", "taskName"}
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def set_up_logging() -> None:
    terminal = sys.stderr.isatty()
    handler = _CurrentStderr()
    handler.setFormatter(_Short() if terminal else _JsonLines())
    handler.addFilter(lambda r: r.name.startswith("newsmill") or r.levelno >= logging.WARNING)
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    if not terminal:  # where the progress table says the same
        logging.root.setLevel(logging.INFO)
        for chatty in ("httpx", "alembic"):
            logging.getLogger(chatty).setLevel(logging.WARNING)


def report_error(error: Exception) -> None:
    print(f"newsmill: {printable(str(error))}", file=sys.stderr)


def printable(text: str) -> str:
    """Text from a page or a server, without the characters that steer a terminal."""
    return _CONTROL.sub(" ", text)


class _CurrentStderr(logging.Handler):
    """Looks `sys.stderr` up each time, because the live display replaces it."""

    def emit(self, record: logging.LogRecord) -> None:
        try:
            sys.stderr.write(self.format(record) + "\n")
        except Exception:
            self.handleError(record)


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "message": record.getMessage(),
            **_fields(record),
        }
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        return json.dumps(line, default=str, ensure_ascii=False)


class _Short(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        fields, message = _fields(record), record.getMessage()
        parts = [fields.get("stage"), message, fields.get("url")]
        if (reason := fields.get("reason")) and str(reason) not in message:
            parts.append(reason)
        line = printable(": ".join(str(part) for part in parts if part))
        return f"{line}\n{self.formatException(record.exc_info)}" if record.exc_info else line


def _fields(record: logging.LogRecord) -> dict[str, object]:
    return {name: value for name, value in vars(record).items() if name not in _STANDARD}
