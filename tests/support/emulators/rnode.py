"""RNode firmware 1.86. The framing is written apart from the driver's, so that they check each other."""

from dataclasses import replace

from firmware_protocol import AirProfile
from tests.support.emulators.device import Device, with_noise

SX1262_MODEL, SX1276_MODEL = 0xCA, 0xB9
ESCAPES = {0xC0: b"\xdb\xdc", 0xDB: b"\xdb\xdd"}


class RNode(Device):
    banner = b"\xc0\x55\xf8\xc0"
    model, version, provisioned = SX1262_MODEL, (1, 86), True

    def power_on(self):
        self.settings, self.frame, self.escaped, self.promiscuous = {}, None, False, False

    def emit(self, command, data):
        self.say(bytes([0xC0, command]) + b"".join(ESCAPES.get(b, bytes([b])) for b in data) + b"\xc0")

    def take(self, data):
        for byte in data:
            if byte == 0xC0:
                if self.frame:
                    self.obey(self.frame[0], bytes(self.frame[1:]))
                self.frame = None if self.frame else bytearray()  # each frame needs its own opening
            elif byte == 0xDB:
                self.escaped = True
            elif self.frame is not None:
                self.frame.append({0xDC: 0xC0, 0xDD: 0xDB}[byte] if self.escaped else byte)
                self.escaped = False

    def obey(self, command, data):
        self.commands.append((command, data))
        if command == 0x00 and self.receiving:
            self.radiate(bytes([self.random.randrange(16) << 4]) + data, lambda: None)
        elif 0x01 <= command <= 0x05:
            value = int.from_bytes(data)
            if command == 0x03:
                value = min(value, 17 if self.model == SX1276_MODEL else 22)
            self.settings[command] = value
            self.emit(command, (value - 37 * (command == 0x01)).to_bytes(len(data)))
        elif command == 0x06:
            self.switch(data)
        elif command == 0x0E:
            self.promiscuous = data == b"\x01"
        elif (command, data) == (0x08, b"\x73"):
            self.emit(0x27, b"\x01\x64")  # battery status comes at any time
            self.emit(0x08, b"\x46")
        elif command == 0x50:
            self.emit(0x50, self.version)
        elif command == 0x51 and self.model is not None:
            self.emit(0x51, bytes([0x03, self.model, *range(58, 256)]))

    def switch(self, data):
        if data == b"\x00":
            self.receiving = False
        elif data == b"\x01" and not self.receiving and self.provisioned and len(self.settings) == 5:
            frequency_hz, bandwidth_hz, power_dbm, spreading_factor, rate = map(
                self.settings.get, range(1, 6)
            )
            profile = AirProfile(frequency_hz, spreading_factor, bandwidth_hz, power_dbm, rate)
            self.profile, self.receiving = replace(profile, preamble_symbols=24), True  # settings apply now
            self.emit(0x06, b"\x01")
        self.emit(0x06, [self.receiving])

    def report(self, air_bytes, signal_dbm, snr_db):
        if air_bytes[0] & 1 or self.promiscuous:  # held as half of a split packet, or lost
            return
        if self.model != SX1276_MODEL:
            rssi_dbm = with_noise(signal_dbm, snr_db)
        elif snr_db < 0:
            rssi_dbm = signal_dbm
        else:
            rssi_dbm = 1.066 * ((signal_dbm + 157) * 15 / 16 - 157)
        self.emit(0x23, [round(rssi_dbm) + 157])
        self.emit(0x24, round(snr_db * 4).to_bytes(signed=True))
        self.emit(0x00, air_bytes[1:])
