"""The `framed` radio: a bridge that speaks the serial format of firmware_protocol.

A bridge that only listens, on settings of its own, need never answer.
"""

from collections.abc import Callable

from firmware_protocol import ProtocolError
from firmware_protocol.framed import Configure, Frame, FrameDecoder, Heard, Status, Transmit, encode_frame
from lorafix.sources.modems.modem import Modem
from lorafix.sources.port import RadioError

ATTEMPTS = 3  # to configure, after which a bridge is taken to have stopped, or never to answer


class FramedBridge(Modem[Frame | ProtocolError]):
    _answers = False  # it has done so before, so its silence is a fault
    _configured = False

    async def transmit(self, payload: bytes) -> bool:
        """Not before the bridge is configured, since it might use any frequency and power."""
        return self._configured and await super().transmit(payload)

    def _splitter(self) -> Callable[[bytes], list[Frame | ProtocolError]]:
        return FrameDecoder().feed

    def _handle_event(self, message: Frame | ProtocolError) -> bool:
        if isinstance(message, Heard):
            if not self.status.connected:  # it may have been swapped for one that only listens
                self._answers = False
                self._note_connected()
            self._rssi_includes_noise = message.includes_noise
            self._heard(message.payload, message.rssi_dbm, message.snr_db)
        elif isinstance(message, Status):
            self._answers = True
            if message is not Status.SENT:  # a refusal to transmit means that it has booted unannounced
                self._configured = message is Status.CONFIGURED
                self._stopped = not self._configured
        else:
            self._sink.rejected(message.reason if isinstance(message, ProtocolError) else "unknown_frame")
        return not isinstance(message, Status)

    async def _set_up(self) -> None:
        self._configured = False
        if not self._answers:
            self._note_connected()

    async def _listen(self) -> None:
        if not self._configured:
            await self._configure()

    async def _still_listening(self) -> bool:
        if self._answers:
            await self._configure()
        return True

    async def _configure(self) -> None:
        for _ in range(ATTEMPTS):
            reply = await self._ask(encode_frame(Configure(self._profile)), lambda status: True)
            if reply is Status.CONFIGURED:
                return
            if reply is Status.REFUSED:
                raise RadioError(
                    "the bridge refuses [air]: check the frequency and power, and its radio's wiring"
                )
        if self._answers:
            raise RadioError("the bridge has stopped answering: check its power, or reset it")

    async def _send(self, payload: bytes) -> bool:
        request, timeout_s = encode_frame(Transmit(payload)), self._sending_s(payload)
        return await self._ask(request, lambda status: status != Status.CONFIGURED, timeout_s) is Status.SENT
