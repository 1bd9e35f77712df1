"""Reading requests and making answers, where several routes do it alike."""

from typing import Any

from starlette.requests import Request
from starlette.responses import JSONResponse, Response


async def read_body(request: Request, most_bytes: int) -> bytes | None:
    """None if it is longer than that. The rest is then never held."""
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > most_bytes:
            return None
    return bytes(body)


def refusal(status: int, message: str, **details: Any) -> Response:
    return JSONResponse({"message": message, **details}, status)
