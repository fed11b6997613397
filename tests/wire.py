"""A server whose answers end only when their connection does, as under HTTP/1.0."""

import asyncio
import socket
import struct
from contextlib import asynccontextmanager, closing


class Reset(bytes):
    """A body after which the connection is reset, and not closed."""


@asynccontextmanager
async def close_delimited(*bodies):
    """Gives its URL. It sends the bodies in turn, and starts again after the last."""
    bodies = list(bodies)

    async def answer(reader, writer):
        with closing(writer):
            await reader.readuntil(b"\r\n\r\n")
            bodies.append(body := bodies.pop(0))
            writer.write(b"HTTP/1.0 200 OK\r\nContent-Type: text/html\r\n\r\n" + body)
            await writer.drain()
            if isinstance(body, Reset):
                at_once = struct.pack("ii", 1, 0)
                writer.get_extra_info("socket").setsockopt(
                    socket.SOL_SOCKET, socket.SO_LINGER, at_once
                )

    with closing(await asyncio.start_server(answer, "127.0.0.1", 0)) as server:
        yield f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/a"
