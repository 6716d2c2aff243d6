/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/sampler/symbols.h"

#include <dlfcn.h>
#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <gelf.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

#include <apr_escape.h>
#include <apr_strings.h>
#include <apr_tables.h>
#include <zlib.h>

#define DEBUG_ROOT "/usr/lib/debug"
#define MAX_SYMBOLS 1000000
#define MAX_NAME 1024

typedef struct {
    uint64_t start;
    uint64_t size;
    const char *name;
    bool is_local;
} symbol_t;

struct xp_symbols_t {
    apr_array_header_t *list; /* Of symbol_t, by address, with the best of aliases last. */
};

typedef struct {
    int descriptor;
    Elf *elf;
} elf_file_t;

static void read_table(xp_symbols_t *symbols, Elf *elf, Elf_Scn *section, size_t names)
{
    Elf_Data *data = elf_getdata(section, NULL);
    GElf_Sym entry;

    for (int i = 0; data && symbols->list->nelts < MAX_SYMBOLS && gelf_getsym(data, i, &entry);
         i++) {
        const char *name = elf_strptr(elf, names, entry.st_name);

        if (GELF_ST_TYPE(entry.st_info) == STT_FUNC && entry.st_shndx != SHN_UNDEF && name &&
            name[0] != '\0') {
            size_t unversioned = strcspn(name, "@");

            APR_ARRAY_PUSH(symbols->list, symbol_t) =
                (symbol_t){entry.st_value, entry.st_size,
                           apr_pstrmemdup(symbols->list->pool, name,
                                          unversioned < MAX_NAME ? unversioned : MAX_NAME),
                           GELF_ST_BIND(entry.st_info) == STB_LOCAL};
        }
    }
}

static void read_tables(xp_symbols_t *symbols, Elf *elf)
{
    GElf_Shdr header;

    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (gelf_getshdr(section, &header) &&
            (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM)) {
            read_table(symbols, elf, section, header.sh_link);
        }
    }
}

static bool has_build_id(Elf *elf, const xp_build_id_t *id)
{
    const void *bytes;

    return id->length == 0 || (dwelf_elf_gnu_build_id(elf, &bytes) == id->length &&
                               memcmp(bytes, id->bytes, id->length) == 0);
}

static void close_file(elf_file_t *file)
{
    elf_end(file->elf);
    close(file->descriptor);
}

/* The path comes from the segment, so it could name a pipe or a device. */
static bool open_file(elf_file_t *file, const char *path, const xp_build_id_t *id)
{
    struct stat status;

    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode)) {
        return false;
    }
    file->descriptor = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (file->descriptor < 0) {
        return false;
    }
    /* Not mapped: a file that shrank would raise SIGBUS. */
    file->elf = elf_begin(file->descriptor, ELF_C_READ, NULL);
    if (!file->elf || elf_kind(file->elf) != ELF_K_ELF || !has_build_id(file->elf, id)) {
        close_file(file);
        return false;
    }
    return true;
}

static bool has_checksum(Elf *elf, GElf_Word checksum)
{
    size_t size = 0;
    const char *bytes = elf_rawfile(elf, &size);

    return bytes && crc32_z(0, (const Bytef *)bytes, size) == checksum;
}

static bool read_debug_file(xp_symbols_t *symbols, const char *path, const xp_build_id_t *id,
                            GElf_Word checksum)
{
    elf_file_t file;

    if (!open_file(&file, path, id)) {
        return false;
    }
    bool matches = id->length > 0 || has_checksum(file.elf, checksum);

    if (matches) {
        read_tables(symbols, file.elf);
    }
    close_file(&file);
    return matches;
}

static bool read_by_build_id(xp_symbols_t *symbols, const xp_build_id_t *id, apr_pool_t *pool)
{
    if (id->length < 2) {
        return false;
    }
    const char *hex = apr_pescape_hex(pool, id->bytes, id->length, 0);

    return read_debug_file(
        symbols, apr_psprintf(pool, DEBUG_ROOT "/.build-id/%.2s/%s.debug", hex, hex + 2), id, 0);
}

/* The places that GDB tries. */
static void read_by_debug_link(xp_symbols_t *symbols, Elf *elf, const xp_library_t *library,
                               apr_pool_t *pool)
{
    static const char *const places[][2] = {{"", "/"}, {"", "/.debug/"}, {DEBUG_ROOT, "/"}};
    char directory[PATH_MAX];
    GElf_Word checksum;
    const char *name = dwelf_elf_gnu_debuglink(elf, &checksum);

    if (!name || !realpath(library->path, directory)) {
        return;
    }
    *strrchr(directory, '/') = '\0';
    for (size_t i = 0; i < sizeof(places) / sizeof(places[0]); i++) {
        const char *path = apr_pstrcat(pool, places[i][0], directory, places[i][1], name, NULL);

        if (read_debug_file(symbols, path, &library->build_id, checksum)) {
            return;
        }
    }
}

/* The vDSO has no file, but the collector's own copy is the same as the workers'. */
static void read_vdso(xp_symbols_t *symbols, apr_pool_t *pool)
{
    const Elf64_Ehdr *header = xp_pointer(getauxval(AT_SYSINFO_EHDR));

    if (header) {
        size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
        Elf *elf = elf_memory(apr_pmemdup(pool, header, size), size);

        read_tables(symbols, elf);
        elf_end(elf);
    }
}

static int order(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

/* Of aliases, the one that a programmer would write sorts last: malloc, not __libc_malloc. */
static int compare_symbols(const void *left, const void *right)
{
    const symbol_t *a = left;
    const symbol_t *b = right;
    int result = order(a->start, b->start);

    result = result ? result : order(a->size > 0, b->size > 0);
    result = result ? result : order(b->is_local, a->is_local);
    result = result ? result : order(strspn(b->name, "_"), strspn(a->name, "_"));
    result = result ? result : order(strlen(b->name), strlen(a->name));
    return result ? result : strcmp(b->name, a->name);
}

xp_symbols_t *xp_symbols_load(const xp_library_t *library, apr_pool_t *pool)
{
    xp_symbols_t *symbols = apr_palloc(pool, sizeof(*symbols));
    elf_file_t file;

    elf_version(EV_CURRENT);
    symbols->list = apr_array_make(pool, 1024, sizeof(symbol_t));
    bool has_debug_file = read_by_build_id(symbols, &library->build_id, pool);

    if (strcmp(library->path, "linux-vdso.so.1") == 0) {
        read_vdso(symbols, pool);
    } else if (open_file(&file, library->path, &library->build_id)) {
        read_tables(symbols, file.elf);
        if (!has_debug_file) {
            read_by_debug_link(symbols, file.elf, library, pool);
        }
        close_file(&file);
    }
    qsort(symbols->list->elts, (size_t)symbols->list->nelts, sizeof(symbol_t), compare_symbols);
    return symbols;
}

/*
 * If a worker has C++ frames, libstdc++ is installed. Loading it here keeps it out of the module's
 * dependencies.
 */
static const char *demangle(const char *name, apr_pool_t *pool)
{
    static char *(*demangler)(const char *, char *, size_t *, int *);

    if (strncmp(name, "_Z", 2) != 0) {
        return name;
    }
    if (!demangler) {
        void *library = dlopen("libstdc++.so.6", RTLD_LAZY);

        *(void **)&demangler = library ? dlsym(library, "__cxa_demangle") : NULL;
    }
    char *readable = demangler ? demangler(name, NULL, NULL, NULL) : NULL;

    name = readable ? apr_pstrdup(pool, readable) : name;
    free(readable);
    return name;
}

const char *xp_symbols_find(const xp_symbols_t *symbols, uint64_t address, apr_pool_t *pool)
{
    const symbol_t *list = (const symbol_t *)symbols->list->elts;
    size_t low = 0;
    size_t high = (size_t)symbols->list->nelts;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (list[middle].start <= address) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    if (low == 0) {
        return NULL;
    }
    const symbol_t *symbol = &list[low - 1];

    return address == symbol->start || address - symbol->start < symbol->size
               ? demangle(symbol->name, pool)
               : NULL;
}
