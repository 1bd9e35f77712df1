"""The one error that bad input raises."""


class ProtocolError(Exception):
    """Bytes from a peer were refused. `reason` is a snake_case word listed in docs/protocol.md.

    A caller's own mistake, such as encoding a value out of range, is a ValueError instead.
    """

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason
