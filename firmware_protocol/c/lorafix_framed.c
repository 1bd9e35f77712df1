/* The bridge's side of the `framed` serial format. */
#include "lorafix_private.h"

enum { HEARD = 0x10, STATUS, CONFIGURE, TRANSMIT };
enum { BOOTED, CONFIGURED, SENT, REFUSED };
enum { HEARD_HEADER_BYTES = 5, CONFIGURE_BYTES = 13, CRC_BYTES = 4, FULL_BLOCK = 0xFF };

static uint32_t crc32(const uint8_t *data, size_t size) {
    uint32_t crc = UINT32_MAX;
    while (size--) {
        crc ^= *data++;
        for (int bit = 0; bit < 8; bit++) crc = crc >> 1 ^ (crc & 1 ? UINT32_C(0xEDB88320) : 0);
    }
    return ~crc;
}

/* Writes COBS block by block, so that no second buffer is needed. `body` has room for the CRC. */
static void write_frame(const lorafix_bridge_callbacks *callbacks, uint8_t *body, size_t size) {
    static const uint8_t delimiter = 0;
    const uint8_t *end = put32(body + size, crc32(body, size));
    callbacks->write(callbacks->context, &delimiter, 1);
    for (;;) {
        size_t run = 0;
        while (body + run < end && body[run] && run < FULL_BLOCK - 1) run++;
        uint8_t code = (uint8_t)(run + 1);
        callbacks->write(callbacks->context, &code, 1);
        if (run) callbacks->write(callbacks->context, body, run);
        body += run;
        if (body == end) break;
        if (code != FULL_BLOCK) body++; /* the zero that the code stands for */
    }
    callbacks->write(callbacks->context, &delimiter, 1);
}

static void write_status(const lorafix_bridge *bridge, uint8_t status) {
    uint8_t body[2 + CRC_BYTES] = {STATUS, status};
    write_frame(&bridge->callbacks, body, 2);
}

/* Undoes COBS in place and checks the CRC. Returns the size of the body, or 0 for a bad frame. */
static size_t unwrap(uint8_t *frame, size_t size) {
    size_t from = 0, to = 0;
    while (from < size) {
        size_t code = frame[from++];
        if (code - 1 > size - from) return 0;
        for (size_t i = 1; i < code; i++) frame[to++] = frame[from++];
        if (code != FULL_BLOCK && from < size) frame[to++] = 0;
    }
    if (to <= CRC_BYTES) return 0;
    to -= CRC_BYTES;
    return crc32(frame, to) == get32(frame + to) ? to : 0;
}

static bool configure(const lorafix_bridge *bridge, const uint8_t *body) {
    lorafix_profile profile = {.frequency_hz = get32(body + 1),
                               .spreading_factor = body[5],
                               .bandwidth_hz = get32(body + 6),
                               .tx_power_dbm = (int8_t)body[10],
                               .coding_rate = body[11],
                               .preamble_symbols = body[12]};
    return lorafix_profile_valid(&profile) && bridge->callbacks.configure(bridge->callbacks.context, &profile);
}

static void obey(lorafix_bridge *bridge, const uint8_t *body, size_t size) {
    if (body[0] == CONFIGURE) {
        bridge->configured = size == CONFIGURE_BYTES && configure(bridge, body);
        write_status(bridge, bridge->configured ? CONFIGURED : REFUSED);
    } else if (body[0] == TRANSMIT) {
        bool sent = bridge->configured && size > 1 && size - 1 <= LORAFIX_MAX_PACKET &&
                    bridge->callbacks.transmit(bridge->callbacks.context, body + 1, size - 1);
        write_status(bridge, sent ? SENT : REFUSED);
    }
}

void lorafix_bridge_init(lorafix_bridge *bridge, const lorafix_bridge_callbacks *callbacks) {
    bridge->callbacks = *callbacks;
    bridge->size = 0;
    bridge->configured = false;
    write_status(bridge, BOOTED);
}

void lorafix_bridge_feed(lorafix_bridge *bridge, const uint8_t *data, size_t size) {
    for (size_t i = 0; i < size; i++) {
        if (data[i] == 0) {
            size_t body = bridge->size <= LORAFIX_MAX_FRAME ? unwrap(bridge->frame, bridge->size) : 0;
            if (body) obey(bridge, bridge->frame, body);
            bridge->size = 0;
        } else if (bridge->size < LORAFIX_MAX_FRAME) {
            bridge->frame[bridge->size++] = data[i];
        } else {
            bridge->size = LORAFIX_MAX_FRAME + 1; /* too long: skip to the next zero */
        }
    }
}

void lorafix_bridge_heard(lorafix_bridge *bridge, const uint8_t *packet, size_t size,
                          int16_t rssi_quarter_dbm, int8_t snr_quarter_db, bool includes_noise) {
    uint8_t body[HEARD_HEADER_BYTES + LORAFIX_MAX_PACKET + CRC_BYTES], *at = body;
    if (size == 0 || size > LORAFIX_MAX_PACKET) return;
    *at++ = HEARD;
    *at++ = includes_noise;
    at = put16(at, (uint16_t)rssi_quarter_dbm);
    *at++ = (uint8_t)snr_quarter_db;
    for (size_t i = 0; i < size; i++) at[i] = packet[i];
    write_frame(&bridge->callbacks, body, HEARD_HEADER_BYTES + size);
}
