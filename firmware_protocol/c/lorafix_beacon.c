/* The packet that every node broadcasts. */
#include "lorafix_private.h"

enum { VERSION = 1, HEADER_BYTES = 15, TAG_BYTES = 6, INTERVAL_STEPS = 0x3FFF };
enum { SPLIT = 1, WIDE = 2, SLOTTED = 4, DEAF = 8, OVERFLOWED = 16 };
enum { AT_ID = 1, AT_COUNTER = 3, AT_BATTERY = 8, AT_INTERVAL = 9 };

static const uint32_t INTERVAL_UNITS_MS[] = {1, 10, 1000, 10000};

static uint16_t pack_interval(uint32_t interval_ms) {
    uint32_t scale = 0;
    while (interval_ms > INTERVAL_STEPS * INTERVAL_UNITS_MS[scale]) scale++;
    return (uint16_t)(scale << 14 | (interval_ms + INTERVAL_UNITS_MS[scale] - 1) / INTERVAL_UNITS_MS[scale]);
}

static uint32_t unpack_interval_ms(uint16_t field) {
    return (uint32_t)(field & INTERVAL_STEPS) * INTERVAL_UNITS_MS[field >> 14];
}

uint32_t lorafix_round_interval_ms(uint32_t interval_ms) {
    return unpack_interval_ms(pack_interval(interval_ms));
}

size_t lorafix_beacon_bytes(size_t neighbours, bool slotted, bool wide) {
    size_t report = wide || !neighbours ? 5 * neighbours : 4 * neighbours + 1;
    return HEADER_BYTES + (slotted ? 2u : 0u) + report + TAG_BYTES;
}

/* The four columns, which end at `end`. */
static void put_report(const lorafix_table *table, const lorafix_report *report, uint8_t *ids, uint8_t *end) {
    size_t count = report->count;
    uint8_t *measured = end - 3 * count;
    const lorafix_neighbour *previous = NULL;
    for (size_t i = 0; i < table->count; i++) {
        const lorafix_neighbour *entry = &table->entries[i];
        if (!entry->listed) continue;
        uint16_t gap = previous ? (uint16_t)(entry->id - previous->id) : entry->id;
        if (previous && !report->wide) {
            *ids++ = (uint8_t)gap;
        } else {
            ids = put16(ids, gap);
        }
        measured[0] = entry->loss;
        measured[count] = (uint8_t)entry->snr_quarter_db;
        measured[2 * count] = (uint8_t)entry->counter;
        measured++;
        previous = entry;
    }
}

size_t lorafix_beacon_encode(const lorafix_node *node, const lorafix_report *report, uint8_t battery_percent,
                             uint8_t *packet) {
    const lorafix_node_config *config = &node->config;
    bool slotted = config->slots != 0;
    size_t body = lorafix_beacon_bytes(report->count, slotted, report->wide) - TAG_BYTES;
    uint8_t digest[LORAFIX_HMAC_BYTES], *at = packet;

    *at++ = (uint8_t)(VERSION << 5 | (report->wide ? WIDE : 0) | (slotted ? SLOTTED : 0) |
                      (config->listens ? 0 : DEAF) | (report->overflowed ? OVERFLOWED : 0));
    at = put32(put16(at, config->id), node->counter);
    *at++ = (uint8_t)config->profile.tx_power_dbm;
    *at++ = battery_percent <= 100 ? battery_percent : LORAFIX_NO_BATTERY;
    at = put16(put16(put16(at, pack_interval(config->interval_ms)), report->first), report->last);
    if (slotted) at = put16(at, node->schedule.timebase);
    put_report(&node->table, report, at, packet + body);

    node->callbacks.hmac(node->callbacks.context, packet, body, digest);
    for (size_t i = 0; i < TAG_BYTES; i++) packet[body + i] = digest[i];
    return body + TAG_BYTES;
}

static bool authentic(const lorafix_node_callbacks *callbacks, const uint8_t *packet, size_t body) {
    uint8_t digest[LORAFIX_HMAC_BYTES], difference = 0;
    callbacks->hmac(callbacks->context, packet, body, digest);
    for (size_t i = 0; i < TAG_BYTES; i++) difference |= digest[i] ^ packet[body + i]; /* in constant time */
    return difference == 0;
}

static bool report_valid(const uint8_t *report, size_t size, bool wide, uint16_t sender) {
    if (size == 0) return true;
    if (size < 5 || (wide ? size % 5 : (size - 1) % 4) != 0) return false;
    size_t count = wide ? size / 5 : size / 4;
    uint32_t id = get16(report);
    for (size_t i = 1; i < count && id != sender; i++) {
        uint16_t gap = wide ? get16(report + 2 * i) : report[1 + i];
        if (gap == 0) return false;
        id += gap;
    }
    return id != sender && id <= UINT16_MAX;
}

lorafix_result lorafix_beacon_decode(const lorafix_node_callbacks *callbacks, const uint8_t *packet,
                                     size_t size, lorafix_sender *sender) {
    if (size < HEADER_BYTES + TAG_BYTES || size > LORAFIX_MAX_PACKET) return LORAFIX_BAD_LENGTH;
    uint8_t flags = packet[0], battery = packet[AT_BATTERY];
    size_t start = flags & SLOTTED ? HEADER_BYTES + 2 : HEADER_BYTES, body = size - TAG_BYTES;
    if (flags >> 5 != VERSION || flags & SPLIT) return LORAFIX_BAD_VERSION;
    if (!authentic(callbacks, packet, body)) return LORAFIX_BAD_TAG;

    sender->id = get16(packet + AT_ID);
    sender->counter = get32(packet + AT_COUNTER);
    sender->interval_ms = unpack_interval_ms(get16(packet + AT_INTERVAL));
    sender->slotted = flags & SLOTTED;
    sender->timebase = sender->slotted ? get16(packet + HEADER_BYTES) : 0;
    bool valid = start <= body && sender->interval_ms && (battery <= 100 || battery == LORAFIX_NO_BATTERY) &&
                 sender->counter != UINT32_MAX &&
                 report_valid(packet + start, body - start, flags & WIDE, sender->id);
    return valid ? LORAFIX_OK : LORAFIX_MALFORMED;
}
