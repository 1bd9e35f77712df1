"""The modems that speak text. Each starts as it leaves the factory."""

import re

from firmware_protocol import AirProfile
from tests.support.emulators.device import Device, with_noise


class LineDevice(Device):
    typed = b""  # the start of a command

    def take(self, data):
        *lines, self.typed = (self.typed + data).split(b"\r\n")
        for line in lines:
            if not self.booting:
                self.commands.append(line.decode())
                self.obey(line.decode())

    def answer(self, *lines):
        self.say("".join(f"{line}\r\n" for line in lines).encode())


class Rak3172(LineDevice):
    banner = b"RAKwireless RAK3172\r\nVersion: RUI_4.1.0\r\nCurrent Work Mode: LoRa P2P.\r\n"
    echo, has_sync_word = False, True

    def __init__(self, path, seed=0):
        self.flash = {"NWM": "1", "P2P": "868000000:7:0:0:8:14", "SYNCWORD": "1424", "ENCRY": "0"}
        self.flash_writes = []
        super().__init__(path, seed)

    def power_on(self):
        frequency_hz, spreading_factor, index, _, _, power_dbm = map(int, self.flash["P2P"].split(":"))
        ours = (self.flash["SYNCWORD"], self.flash["ENCRY"]) == ("1424", "0")
        self.profile = (
            AirProfile(frequency_hz, spreading_factor, 125_000 << index, power_dbm) if ours else None
        )

    def obey(self, line):
        name, _, value = line.removeprefix("AT+").partition("=")
        if self.echo:
            self.answer(line, "")
        if line == "AT":
            self.answer("OK")
        elif name not in (*self.flash, "PRECV", "PSEND") or (name == "SYNCWORD" and not self.has_sync_word):
            self.answer("AT_COMMAND_NOT_FOUND")
        elif name != "NWM" and self.flash["NWM"] != "0":
            self.answer("AT_MODE_NO_SUPPORT")
        elif value == "?":
            self.answer(f"AT+{name}={self.flash[name]}", "OK")
        elif self.transmitting:
            self.answer("AT_BUSY_ERROR")
        elif self.receiving and line != "AT+PRECV=0":
            self.answer("P2P_RX_ON already, please stop it first", "AT_BUSY_ERROR")
        elif name == "PRECV":
            self.receiving = value != "0"
            self.answer("OK")
        elif name == "PSEND":
            self.answer("OK")
            self.radiate(bytes.fromhex(value), lambda: self.answer("+EVT:TXP2P DONE"))
        else:
            self.store(name, value)

    def store(self, name, value):
        if name == "P2P":
            fields = re.fullmatch(r"(8\d{8}):(\d+):(125|250|500):0:8:(\d+)", value)
            if not fields or not 5 <= int(fields[4]) <= 22:
                self.answer("AT_PARAM_ERROR")
                return
            value = f"{fields[1]}:{fields[2]}:{int(fields[3]) // 250}:0:8:{fields[4]}"
        self.flash[name] = value
        self.flash_writes.append(name)
        if name == "NWM":
            self.say(b"OK")
            self.reboot()
        else:
            self.power_on()
            self.answer("OK")

    def report(self, air_bytes, signal_dbm, snr_db):
        rssi_dbm = round(with_noise(signal_dbm, snr_db))
        self.answer(f"+EVT:RXP2P:{rssi_dbm}:{round(snr_db)}:{air_bytes.hex().upper()}")


class WioE5(LineDevice):
    answers_query = True

    def power_on(self):
        self.testing = getattr(self, "testing", False)  # the worst case: the mode is kept, the profile lost
        self.profile = AirProfile(868_000_000, 12)

    def obey(self, line):
        profile = re.fullmatch(r"AT\+TEST=RFCFG,(8[\d.]+),SF(\d+),(\d+),\d+,\d+,(\d+),ON,OFF,OFF", line)
        if line == "AT":
            self.answer("+AT: OK")
        elif line == "AT+MODE=TEST":
            self.testing = True
            self.answer("+MODE: TEST")
        elif not line.startswith("AT+TEST="):
            self.answer("+AT: ERROR(-10)")
        elif not self.testing:
            self.answer("+TEST: ERROR(-12)")
        elif line == "AT+TEST=?" and self.answers_query:
            self.answer("+TEST: RXLRPKT" if self.receiving else "+TEST: STOP", self.described())
        elif profile:
            hertz = round(float(profile[1]) * 1e6)
            self.profile = AirProfile(hertz, int(profile[2]), int(profile[3]) * 1000, int(profile[4]))
            self.receiving = False
            self.answer(self.described())
        elif line in ("AT+TEST=STOP", "AT+TEST=RXLRPKT"):
            self.receiving = line.endswith("RXLRPKT")
            self.answer(line.replace("AT+TEST=", "+TEST: "))
        elif packet := re.fullmatch(r'AT\+TEST=TXLRPKT,"([0-9A-F]+)"', line):
            self.receiving = False
            self.answer(f'+TEST: TXLRPKT "{packet[1]}"')
            self.radiate(bytes.fromhex(packet[1]), lambda: self.answer("+TEST: TX DONE"))
        else:
            self.answer("+TEST: ERROR(-1)")

    def described(self):
        air = self.profile
        return (
            f"+TEST: RFCFG F:{air.frequency_hz}, SF{air.spreading_factor}, BW{air.bandwidth_hz // 1000}K, "
            f"TXPR:8, RXPR:8, POW:{air.tx_power_dbm}dBm, CRC:ON, IQ:OFF, NET:OFF"
        )

    def report(self, air_bytes, signal_dbm, snr_db):
        self.answer(
            f"+TEST: LEN:{len(air_bytes)}, RSSI:{round(with_noise(signal_dbm, snr_db))}, SNR:{round(snr_db)}",
            f'+TEST: RX "{air_bytes.hex().upper()}"',
        )


class Rn2483(LineDevice):
    banner = b"RN2483 1.0.5 Oct 31 2018 15:06:52\r\n"
    rssi_name = "rssi"
    SETTING = re.compile(
        r"radio set (mod lora|freq 86\d{7}|sf sf\d+|bw \d+|cr 4/5|prlen 8|crc on|iqi off|sync \d\d|wdt \d+"
        r"|pwr (-[1-3]|\d|1[0-5]))"
    )

    def power_on(self):
        self.settings = {
            "freq": "868100000",
            "sf": "sf12",
            "bw": "125",
            "pwr": "1",
            "sync": "34",
            "wdt": "15",
        }
        self.paused, self.profile, self.last = False, None, {"snr": -128, self.rssi_name: -128}

    def obey(self, line):
        words = line.split(" ")
        if line == "sys reset":
            self.reboot()
        elif line == "mac pause":
            self.paused = True
            self.answer("4294967245")
        elif line == "radio rxstop":
            self.receiving = False
            self.answer("ok")
        elif words[:2] == ["radio", "get"]:
            self.answer((self.settings | self.last).get(words[2], "invalid_param"))
        elif not (self.SETTING.fullmatch(line) or re.fullmatch(r"radio (rx 0|tx [0-9A-F]+)", line)):
            self.answer("invalid_param")
        elif self.receiving or self.transmitting or not self.paused:
            self.answer("busy")
        else:
            self.answer("ok")
            self.operate(*words[1:])

    def operate(self, verb, *arguments):
        if verb == "rx":
            self.receiving = True
        elif verb == "tx":
            self.radiate(bytes.fromhex(arguments[0]), lambda: self.answer("radio_tx_ok"))
        else:
            self.settings.update([arguments])
            frequency, factor, bandwidth, power, sync, watchdog = list(self.settings.values())[:6]
            profile = AirProfile(int(frequency), int(factor[2:]), int(bandwidth) * 1000, int(power))
            self.profile = profile if (sync, watchdog) == ("12", "0") else None

    def report(self, air_bytes, signal_dbm, snr_db):
        self.receiving, self.last = False, {"snr": int(snr_db), self.rssi_name: round(signal_dbm)}
        self.answer(f"radio_rx  {air_bytes.hex().upper()}")
