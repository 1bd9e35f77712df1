"""The wire formats of lorafix: bytes in, frozen dataclasses out, and no I/O."""
