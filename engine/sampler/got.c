/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/sampler/got.h"

#include <dlfcn.h>
#include <errno.h>
#include <gnu/lib-names.h>
#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "engine/arch/arch.h"
#include "engine/sampler/objects.h"

static struct {
    xp_got_hooks_t hooks;
    uint64_t interposed; /* A bit for each hook whose function something preloaded has replaced. */
    unsigned long long loads_seen;
    bool removing;
    int error;
} state;

typedef struct {
    uintptr_t bias, low, high;
    uintptr_t sealed_low, sealed_high; /* The pages that RELRO made read-only. */
    bool unsealed;
    const Elf64_Dyn *dynamic;
} object_t;

static object_t survey(const struct dl_phdr_info *info)
{
    uintptr_t page_mask = ~((uintptr_t)getpagesize() - 1);
    object_t object = {.bias = info->dlpi_addr, .low = UINTPTR_MAX};

    for (size_t i = 0; i < info->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &info->dlpi_phdr[i];
        uintptr_t start = object.bias + segment->p_vaddr;
        uintptr_t end = start + segment->p_memsz;

        if (segment->p_type == PT_LOAD) {
            object.low = start < object.low ? start : object.low;
            object.high = end > object.high ? end : object.high;
        } else if (segment->p_type == PT_GNU_RELRO) {
            object.sealed_low = start & page_mask;
            object.sealed_high = end & page_mask;
        } else if (segment->p_type == PT_DYNAMIC) {
            object.dynamic = xp_pointer(start);
        }
    }
    return object;
}

static bool contains(const object_t *object, uintptr_t address)
{
    return address >= object->low && address < object->high;
}

static uintptr_t dynamic_value(const object_t *object, Elf64_Sxword tag)
{
    for (const Elf64_Dyn *entry = object->dynamic; entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag == tag) {
            return entry->d_un.d_val;
        }
    }
    return 0;
}

/* The loader makes the dynamic section's addresses absolute, unless the section is read-only. */
static const void *dynamic_table(const object_t *object, Elf64_Sxword tag)
{
    uintptr_t address = dynamic_value(object, tag);

    if (address == 0) {
        return NULL;
    }
    return xp_pointer(contains(object, address) ? address : object->bias + address);
}

static bool protect(const object_t *object, int access)
{
    if (mprotect(xp_pointer(object->sealed_low), object->sealed_high - object->sealed_low,
                 access)) {
        state.error = errno;
        return false;
    }
    return true;
}

static void store(object_t *object, uintptr_t slot, uintptr_t value)
{
    if (slot >= object->sealed_low && slot < object->sealed_high && !object->unsealed) {
        object->unsealed = protect(object, PROT_READ | PROT_WRITE);
        if (!object->unsealed) {
            return;
        }
    }
    __atomic_store_n((uintptr_t *)xp_pointer(slot), value, __ATOMIC_RELEASE);
}

/*
 * A slot that leads anywhere but to the real function, such as to another version, is left alone.
 */
static void patch_slot(object_t *object, const Elf64_Rela *relocation, const Elf64_Sym *symbol,
                       size_t index)
{
    const xp_got_hook_t *hook = &state.hooks.list[index];
    uintptr_t real = (uintptr_t)*hook->real;
    uintptr_t slot = object->bias + relocation->r_offset;
    uintptr_t value = __atomic_load_n((uintptr_t *)xp_pointer(slot), __ATOMIC_RELAXED);
    bool will_bind_to_real = ELF64_R_TYPE(relocation->r_info) == XP_RELOCATION_LAZY &&
                             contains(object, value) && !(state.interposed >> index & 1) &&
                             (symbol->st_shndx == SHN_UNDEF || contains(object, real));

    if (state.removing && value == (uintptr_t)hook->wrapper) {
        store(object, slot, real);
    } else if (!state.removing && real && (value == real || will_bind_to_real)) {
        store(object, slot, (uintptr_t)hook->wrapper);
    }
}

static void patch_table(object_t *object, Elf64_Sxword table_tag, Elf64_Sxword size_tag)
{
    const Elf64_Rela *relocations = dynamic_table(object, table_tag);
    const Elf64_Sym *symbols = dynamic_table(object, DT_SYMTAB);
    const char *names = dynamic_table(object, DT_STRTAB);
    size_t count = dynamic_value(object, size_tag) / sizeof(Elf64_Rela);
    size_t without_symbol = table_tag == DT_RELA ? dynamic_value(object, DT_RELACOUNT) : 0;

    for (size_t i = without_symbol; relocations && symbols && names && i < count; i++) {
        uint32_t type = ELF64_R_TYPE(relocations[i].r_info);
        const Elf64_Sym *symbol = &symbols[ELF64_R_SYM(relocations[i].r_info)];

        if (type != XP_RELOCATION_LAZY && type != XP_RELOCATION_EAGER) {
            continue;
        }
        for (size_t hook = 0; hook < state.hooks.count; hook++) {
            if (strcmp(names + symbol->st_name, state.hooks.list[hook].name) == 0) {
                patch_slot(object, &relocations[i], symbol, hook);
            }
        }
    }
}

/* The loader's lock is held here, so the object cannot be unloaded. */
static int patch_object(struct dl_phdr_info *info, size_t size, void *unused)
{
    object_t object = survey(info);

    (void)size;
    (void)unused;
    if (!object.dynamic || contains(&object, (uintptr_t)&state)) {
        return 0;
    }
    /* The loader is still relocating this object. Have the next refresh look at it again. */
    if (!xp_object_is_ready(info, (uintptr_t)object.dynamic)) {
        state.loads_seen = 0;
        return 0;
    }
    patch_table(&object, DT_JMPREL, DT_PLTRELSZ);
    patch_table(&object, DT_RELA, DT_RELASZ);
    if (object.unsealed) {
        protect(&object, PROT_READ);
    }
    return 0;
}

static int count_loads(struct dl_phdr_info *info, size_t size, void *loads)
{
    (void)size;
    *(unsigned long long *)loads = info->dlpi_adds;
    return 1;
}

void xp_got_refresh(void)
{
    unsigned long long loads = 0;

    if (state.hooks.count == 0) {
        return;
    }
    xp_objects_visit(count_loads, &loads);
    if (loads != state.loads_seen) {
        state.loads_seen = loads;
        xp_objects_refresh();
        xp_objects_visit(patch_object, NULL);
    }
}

/* An executable that takes a function's address may export a stub of its own under that name. */
static bool is_stub(const void *function)
{
    const Elf64_Sym *symbol = NULL;
    Dl_info info;

    return dladdr1(function, &info, (void **)&symbol, RTLD_DL_SYMENT) && symbol &&
           symbol->st_shndx == SHN_UNDEF;
}

/* Not RTLD_DEFAULT: PHP loads the probe with RTLD_DEEPBIND, which would hide what is preloaded. */
static void resolve(void)
{
    void *everything = dlopen(NULL, RTLD_LAZY);
    void *libc = dlopen(LIBC_SO, RTLD_LAZY | RTLD_NOLOAD);

    state.interposed = 0;
    for (size_t i = 0; everything && libc && i < state.hooks.count; i++) {
        const xp_got_hook_t *hook = &state.hooks.list[i];
        void *real = dlsym(everything, hook->name);
        void *libcs = dlsym(libc, hook->name);
        bool is_hidden = real && is_stub(real);

        /* This may not be what an unbound slot will get, so only bound slots are then patched. */
        if (is_hidden) {
            real = dlsym(RTLD_NEXT, hook->name);
        }
        if (real) {
            *hook->real = (xp_function_t *)real;
        }
        state.interposed |= (uint64_t)(is_hidden || (libcs && libcs != real)) << i;
    }
}

int xp_got_install(xp_got_hooks_t hooks)
{
    state.hooks = hooks;
    state.removing = false;
    state.loads_seen = 0;
    state.error = 0;
    resolve();
    xp_got_refresh();
    return state.error;
}

void xp_got_remove(void)
{
    state.removing = true;
    state.loads_seen = 0;
    xp_got_refresh();
    state.hooks.count = 0;
}
