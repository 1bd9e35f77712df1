"""Uplinks as each network server would publish them, in full."""

import json
import math
from datetime import UTC, datetime
from typing import Any

from lorafix.config.radios import UPLINK_TOPICS
from lorafix.readings.lorawan.events import Json, ServerKind
from lorafix.readings.reading import Reception, Uplink

USUAL_CHANNEL = 868_100


def encode(server: ServerKind, uplink: Uplink, application: str = "demo") -> tuple[str, bytes]:
    """The topic and the message. A reception without an SNR is taken as the gateway reported it, at 0 dB."""
    moment = datetime.now(UTC) if uplink.unix_s is None else datetime.fromtimestamp(uplink.unix_s, UTC)
    time, frequency_hz = moment.isoformat().replace("+00:00", "Z"), (uplink.channel or USUAL_CHANNEL) * 1000
    decoded = uplink.fix and uplink.fix._asdict()
    if server == "chirpstack":
        device = uplink.device
        event = _given(
            time=time,
            deviceInfo=_given(applicationId=application, deviceName=uplink.name, devEui=device),
            adr=True,
            object=decoded,
            rxInfo=[_chirpstack_reception(reception) for reception in uplink.receptions],
            txInfo={
                "frequency": frequency_hz,
                "modulation": {"lora": {"bandwidth": 125_000, "spreadingFactor": 7}},
            },
        )
    else:
        device = uplink.name or f"eui-{uplink.device}"
        event = _given(
            end_device_ids={
                "device_id": device,
                "application_ids": {"application_id": application},
                "dev_eui": uplink.device.upper(),
            },
            received_at=time,
            uplink_message=_given(
                decoded_payload=decoded,
                rx_metadata=[_things_stack_reception(reception) for reception in uplink.receptions],
                settings={
                    "frequency": str(frequency_hz),
                    "data_rate": {"lora": {"bandwidth": 125_000, "spreading_factor": 7}},
                },
            ),
        )
    return UPLINK_TOPICS[server].format(application=application, device=device), json.dumps(event).encode()


def _chirpstack_reception(reception: Reception) -> Json:
    return _given(
        gatewayId=reception.gateway,
        rssi=_with_noise(reception),
        snr=reception.snr_db,
        location=reception.location._asdict() if reception.location else {},
        metadata=reception.name and {"gateway_name": reception.name},
    )


def _things_stack_reception(reception: Reception) -> Json:
    return _given(
        gateway_ids={
            "gateway_id": reception.name or f"eui-{reception.gateway}",
            "eui": reception.gateway.upper(),
        },
        rssi=_with_noise(reception),
        channel_rssi=_with_noise(reception),
        snr=reception.snr_db,
        location=reception.location and {**reception.location._asdict(), "source": "SOURCE_REGISTRY"},
    )


def _with_noise(reception: Reception) -> int:
    noise_db = 0 if reception.snr_db is None else 10 * math.log10(1 + 10 ** (-reception.snr_db / 10))
    return round(reception.rssi_dbm + noise_db)


def _given(**fields: Any) -> Json:
    """Without those that are None or zero, as the servers leave them out."""
    return {key: value for key, value in fields.items() if value not in (None, 0)}
