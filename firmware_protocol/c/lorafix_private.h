/* What the library's files share. Each follows the Python module of its name. */
#ifndef LORAFIX_PRIVATE_H
#define LORAFIX_PRIVATE_H

#include "lorafix.h"

static inline uint16_t get16(const uint8_t *at) { return (uint16_t)(at[0] | (uint16_t)at[1] << 8); }

static inline uint32_t get32(const uint8_t *at) { return get16(at) | (uint32_t)get16(at + 2) << 16; }

static inline uint8_t *put16(uint8_t *at, uint16_t value) {
    at[0] = (uint8_t)value;
    at[1] = (uint8_t)(value >> 8);
    return at + 2;
}

static inline uint8_t *put32(uint8_t *at, uint32_t value) {
    return put16(put16(at, (uint16_t)value), (uint16_t)(value >> 16));
}

static inline uint32_t larger(uint32_t a, uint32_t b) { return a > b ? a : b; }

/* air */

bool lorafix_profile_valid(const lorafix_profile *profile);
uint32_t lorafix_airtime_ms(const lorafix_profile *profile, size_t size);
/* From the start of this packet to the start of the next; 0 if no rule allows it at all. */
uint32_t lorafix_spacing_ms(const lorafix_profile *profile, size_t size, size_t largest);

/* beacon */

#define LORAFIX_MAX_INTERVAL_MS UINT32_C(163830000)

typedef struct {
    uint32_t counter, interval_ms;
    uint16_t id, timebase;
    bool slotted;
} lorafix_sender;

typedef struct { /* of the entries that are marked as listed */
    uint16_t first, last, count;
    bool wide, overflowed;
} lorafix_report;

uint32_t lorafix_round_interval_ms(uint32_t interval_ms);
size_t lorafix_beacon_bytes(size_t neighbours, bool slotted, bool wide);
size_t lorafix_beacon_encode(const lorafix_node *node, const lorafix_report *report, uint8_t battery_percent,
                             uint8_t *packet);
lorafix_result lorafix_beacon_decode(const lorafix_node_callbacks *callbacks, const uint8_t *packet,
                                     size_t size, lorafix_sender *sender);

/* neighbours */

lorafix_result lorafix_table_add(lorafix_table *table, const lorafix_neighbour *heard);
lorafix_report lorafix_table_report(lorafix_table *table, int64_t now_ms);

/* schedule */

void lorafix_schedule_start(lorafix_schedule *schedule, uint16_t id, int64_t now_ms, uint32_t spacing_ms);
int64_t lorafix_schedule_due_ms(const lorafix_schedule *schedule);
bool lorafix_schedule_claim(lorafix_schedule *schedule, int64_t now_ms);
void lorafix_schedule_sent(lorafix_schedule *schedule, int64_t now_ms, uint32_t spacing_ms);
void lorafix_schedule_follow(lorafix_schedule *schedule, const lorafix_sender *sender, int64_t started_ms);

#endif
