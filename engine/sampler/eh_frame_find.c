/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/sampler/eh_frame.h"

#include <dwarf.h>

#define HEADER_BYTES 12
#define INDEX_ENTRY_BYTES 8
/* Bounds the time of one step. The largest entry in PHP is under 3 KiB. */
#define MAX_ENTRY_BYTES (256 * 1024)
#define MAX_AUGMENTATION 8

static bool open_bytes(xp_dwarf_cursor_t *cursor, const xp_eh_frame_t *table, uintptr_t address,
                       size_t length, xp_memory_t *memory)
{
    *cursor = (xp_dwarf_cursor_t){address, address + length, false};
    return address >= table->low && address <= table->high && length <= table->high - address &&
           xp_memory_check(memory, address, length);
}

/* The body of a CIE or an FDE, after its length. */
static bool open_entry(xp_dwarf_cursor_t *cursor, const xp_eh_frame_t *table, uintptr_t address,
                       xp_memory_t *memory)
{
    if (!open_bytes(cursor, table, address, 4, memory)) {
        return false;
    }
    uint64_t length = xp_dwarf_unsigned(cursor, 4);

    return length <= MAX_ENTRY_BYTES && open_bytes(cursor, table, cursor->at, length, memory);
}

/* Every linker writes the index in this one form. */
static uint64_t read_index_size(const xp_eh_frame_t *table, xp_memory_t *memory)
{
    xp_dwarf_cursor_t header;

    if (!open_bytes(&header, table, table->header, HEADER_BYTES, memory) ||
        xp_dwarf_unsigned(&header, 1) != 1 ||
        (xp_dwarf_unsigned(&header, 1) & 0x07) != DW_EH_PE_udata4 ||
        xp_dwarf_unsigned(&header, 1) != DW_EH_PE_udata4 ||
        xp_dwarf_unsigned(&header, 1) != (DW_EH_PE_datarel | DW_EH_PE_sdata4)) {
        return 0;
    }
    xp_dwarf_skip(&header, 4);
    return xp_dwarf_unsigned(&header, 4);
}

/* The FDE of the last function that starts at or before `address`, or 0. */
static uintptr_t search_index(const xp_eh_frame_t *table, uintptr_t address, xp_memory_t *memory)
{
    uint64_t low = 0;
    uint64_t high = read_index_size(table, memory);
    uintptr_t found = 0;

    while (low < high) {
        uint64_t middle = low + (high - low) / 2;
        xp_dwarf_cursor_t entry;

        if (!open_bytes(&entry, table, table->header + HEADER_BYTES + middle * INDEX_ENTRY_BYTES,
                        INDEX_ENTRY_BYTES, memory)) {
            return 0;
        }
        if (table->header + xp_dwarf_signed(&entry, 4) <= address) {
            found = table->header + xp_dwarf_signed(&entry, 4);
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return found;
}

static bool read_augmentation(xp_eh_function_t *function, const char *letters,
                              xp_dwarf_cursor_t data)
{
    for (; *letters; letters++) {
        switch (*letters) {
        case 'R':
            function->pointer_encoding = (unsigned)xp_dwarf_unsigned(&data, 1);
            break;
        case 'P':
            xp_dwarf_pointer(&data, (unsigned)xp_dwarf_unsigned(&data, 1) & 0x0f);
            break;
        case 'L':
            xp_dwarf_skip(&data, 1);
            break;
        case 'S':
            function->signal_frame = true;
            break;
        case 'B': /* arm64: which key signs the return address */
        case 'G': /* arm64: the frame's memory is tagged */
            break;
        default:
            return false;
        }
    }
    return !data.failed;
}

static bool read_common(xp_eh_function_t *function, bool *augmented, xp_dwarf_cursor_t cie)
{
    char letters[MAX_AUGMENTATION + 1] = {0};
    uint64_t id = xp_dwarf_unsigned(&cie, 4);
    uint64_t version = xp_dwarf_unsigned(&cie, 1);

    if (id != 0 || (version != 1 && version != 3)) {
        return false;
    }
    for (size_t i = 0; (letters[i] = (char)xp_dwarf_unsigned(&cie, 1)) != '\0'; i++) {
        if (i == MAX_AUGMENTATION) {
            return false;
        }
    }
    function->code_factor = xp_dwarf_uleb(&cie);
    function->data_factor = xp_dwarf_sleb(&cie);
    uint64_t return_register = xp_dwarf_uleb(&cie);

    if (return_register >= XP_REGISTER_COUNT || return_register == XP_REGISTER_SP) {
        return false;
    }
    function->return_register = (unsigned)return_register;
    *augmented = letters[0] != '\0';
    if (*augmented) {
        uint64_t length = xp_dwarf_uleb(&cie);
        xp_dwarf_cursor_t data = {cie.at, cie.at + length, false};

        if (letters[0] != 'z' || !xp_dwarf_skip(&cie, length) ||
            !read_augmentation(function, letters + 1, data)) {
            return false;
        }
    }
    function->common_program = cie;
    return !cie.failed;
}

bool xp_eh_frame_find(xp_eh_function_t *function, const xp_eh_frame_t *table, uintptr_t address,
                      xp_memory_t *memory)
{
    xp_dwarf_cursor_t fde;
    xp_dwarf_cursor_t cie;
    bool augmented = false;

    *function = (xp_eh_function_t){0};
    if (!open_entry(&fde, table, search_index(table, address, memory), memory)) {
        return false;
    }
    uintptr_t cie_address = fde.at;

    cie_address -= xp_dwarf_unsigned(&fde, 4);
    if (!open_entry(&cie, table, cie_address, memory) || !read_common(function, &augmented, cie)) {
        return false;
    }
    function->start = xp_dwarf_pointer(&fde, function->pointer_encoding);
    uintptr_t size = xp_dwarf_pointer(&fde, function->pointer_encoding & 0x0f);

    if (augmented) {
        xp_dwarf_skip(&fde, xp_dwarf_uleb(&fde));
    }
    function->program = fde;
    return !fde.failed && address >= function->start && address - function->start < size;
}
