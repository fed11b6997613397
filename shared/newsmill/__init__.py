"""What the services share: events, the log, the stage runtime, settings and storage.

Nothing here is public. Programs use the commands, the topics, the tables and
`newsmill_parser.extract`.
"""

__all__: list[str] = []
