/* A node's table of whom it heard, and whose turn it is to be reported. */
#include "lorafix_private.h"

#define REMEMBERED_INTERVALS 64

static bool alive(const lorafix_neighbour *entry, int64_t now_ms) {
    return now_ms < entry->heard_ms + (int64_t)entry->interval_ms * REMEMBERED_INTERVALS;
}

/* The place of the first entry with this id or a higher one. */
static size_t place_of(const lorafix_table *table, uint16_t id) {
    size_t place = 0;
    while (place < table->count && table->entries[place].id < id) place++;
    return place;
}

/* Drops a neighbour that has expired, or else the weakest if it is weaker than the newcomer. */
static bool make_room(lorafix_table *table, const lorafix_neighbour *heard) {
    size_t victim = 0;
    int worst = -1;
    for (size_t i = 0; i < table->count; i++) {
        int rank = table->entries[i].loss + (alive(&table->entries[i], heard->heard_ms) ? 0 : 256);
        if (rank > worst) {
            worst = rank;
            victim = i;
        }
    }
    if (worst < 256) table->overflowed_until_ms = heard->heard_ms + table->max_age_ms;
    if (worst <= heard->loss) return false;
    table->count--;
    for (size_t i = victim; i < table->count; i++) table->entries[i] = table->entries[i + 1];
    return true;
}

lorafix_result lorafix_table_add(lorafix_table *table, const lorafix_neighbour *heard) {
    size_t place = place_of(table, heard->id);
    if (place < table->count && table->entries[place].id == heard->id) {
        const lorafix_neighbour *known = &table->entries[place];
        if (heard->counter <= known->counter && alive(known, heard->heard_ms)) return LORAFIX_REPLAY;
    } else {
        if (table->count == table->size && !make_room(table, heard)) return LORAFIX_OK;
        place = place_of(table, heard->id);
        for (size_t i = table->count++; i > place; i--) table->entries[i] = table->entries[i - 1];
    }
    table->entries[place] = *heard;
    return LORAFIX_OK;
}

/* Marks as listed the next `most` unreported entries, from the cursor on and wrapping round. */
static lorafix_report list_next(lorafix_table *table, size_t most) {
    lorafix_report report = {0, UINT16_MAX, 0, false, false};
    size_t turn = place_of(table, table->cursor);
    bool left_out = false;
    for (size_t i = 0; i < table->count; i++) {
        lorafix_neighbour *entry = &table->entries[(turn + i) % table->count];
        entry->listed = entry->unreported && report.count < most;
        if (entry->listed) {
            report.count++;
        } else if (entry->unreported && !left_out) {
            left_out = true;
            report.first = table->cursor;
            report.last = (uint16_t)(entry->id - 1);
        }
    }
    const lorafix_neighbour *previous = NULL;
    for (size_t i = 0; i < table->count; i++) {
        if (!table->entries[i].listed) continue;
        if (previous && table->entries[i].id - previous->id > UINT8_MAX) report.wide = true;
        previous = &table->entries[i];
    }
    return report;
}

lorafix_report lorafix_table_report(lorafix_table *table, int64_t now_ms) {
    for (size_t i = 0; i < table->count; i++) {
        lorafix_neighbour *entry = &table->entries[i];
        if (now_ms - entry->heard_ms > table->max_age_ms || !alive(entry, now_ms)) entry->unreported = false;
    }
    lorafix_report report = list_next(table, table->narrow);
    if (report.wide) report = list_next(table, table->wide);
    for (size_t i = 0; i < table->count; i++) {
        if (table->entries[i].listed) table->entries[i].unreported = false;
        if (table->entries[i].unreported) table->cursor = (uint16_t)(report.last + 1);
    }
    report.overflowed = now_ms <= table->overflowed_until_ms;
    return report;
}
