/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/sampler/sample.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "engine/base/thread.h"
#include "engine/sampler/region.h"
#include "engine/sampler/stack_merge.h"

/* How many threads of a process can be taking a sample at once. */
#define WORKSPACES 32
#define CLOSE_POLL_NS 1000000

/* All that one sample needs, which is too much for a signal handler's stack. */
typedef struct {
    xp_unwinder_t unwinder;
    xp_native_frame_t native[XP_SESSION_MAX_DEPTH + 1];
    xp_script_stack_t script;
    xp_record_t record;
} workspace_t;

static struct {
    _Atomic int kind; /* The open session's xp_source_kind_t plus one, or 0. */
    xp_segment_t *segment;
    xp_session_t session;
    workspace_t
        *workspaces; /* Mapped for the session. Only the pages that are touched cost memory. */
    _Atomic bool occupied[WORKSPACES];
    _Atomic uint64_t dropped;
    const xp_runtime_t *_Atomic runtime;
    _Atomic int runtime_tid;
    _Atomic uintptr_t interpreter[XP_INTERPRETER_PARTS];
} sampling;

int xp_sampling_open(xp_segment_t *segment, const xp_session_t *session)
{
    void *workspaces = mmap(NULL, WORKSPACES * sizeof(workspace_t), PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

    if (workspaces == MAP_FAILED) {
        return errno;
    }
    madvise(workspaces, WORKSPACES * sizeof(workspace_t), MADV_NOHUGEPAGE);
    sampling.workspaces = workspaces;
    sampling.segment = segment;
    sampling.session = *session;
    xp_objects_refresh();
    xp_library_begin_session();
    sampling.kind = (int)xp_event_at(session->options.event)->source + 1;
    return 0;
}

void xp_sampling_close(void)
{
    sampling.kind = 0;
    for (size_t i = 0; i < WORKSPACES; i++) {
        while (sampling.occupied[i]) {
            nanosleep(&(struct timespec){0, CLOSE_POLL_NS}, NULL);
        }
    }
    munmap(sampling.workspaces, WORKSPACES * sizeof(workspace_t));
    xp_sampler_region(sampling.segment)->tally.samples += atomic_exchange(&sampling.dropped, 0);
}

void xp_sampling_forget(void)
{
    sampling.kind = 0;
}

void xp_sampling_set_runtime(const xp_runtime_t *runtime)
{
    sampling.runtime_tid = xp_thread_id();
    sampling.runtime = runtime;
}

const xp_session_t *xp_sampling_session(xp_source_kind_t kind)
{
    return sampling.kind == (int)kind + 1 ? &sampling.session : NULL;
}

const xp_runtime_t *xp_sampling_runtime(const xp_thread_t *thread)
{
    return thread->tid == sampling.runtime_tid ? sampling.runtime : NULL;
}

bool xp_sample_prepare_self(xp_thread_t *thread, const xp_session_t *session)
{
    if (thread->session == session->number) {
        return false;
    }
    thread->session = session->number;
    thread->random = xp_clock_now() ^ ((uint64_t)thread->tid << 32);
    thread->period = session->options.interval;
    thread->countdown = 1 + (int64_t)xp_random_below(&thread->random, thread->period);
    thread->counted = 0;
    thread->pace = (xp_pace_t){0};
    return true;
}

/*
 * Take a workspace first and check the session second. xp_sampling_close() does the reverse, so
 * either it waits for this sample, or this sample sees that the session is closed.
 */
static int occupy_workspace(void)
{
    for (int i = 0; i < WORKSPACES; i++) {
        if (!atomic_exchange(&sampling.occupied[i], true)) {
            if (sampling.kind != 0) {
                return i;
            }
            sampling.occupied[i] = false;
            break;
        }
    }
    return -1;
}

static void walk_script(uintptr_t *interpreter, workspace_t *workspace, const xp_thread_t *thread)
{
    const xp_runtime_t *runtime = xp_sampling_runtime(thread);

    workspace->script.count = 0;
    workspace->script.text_length = 0;
    workspace->script.whole = true;
    if (!runtime) {
        return;
    }
    runtime->walk(&workspace->script, &workspace->unwinder.memory);
    for (size_t part = 0; part < XP_INTERPRETER_PARTS; part++) {
        if (!sampling.interpreter[part]) {
            sampling.interpreter[part] =
                xp_unwind_locate(runtime->interpreter[part], &workspace->unwinder).address;
        }
        interpreter[part] = sampling.interpreter[part];
    }
}

static void walk_native(xp_stacks_t *stacks, workspace_t *workspace, const xp_position_t *position)
{
    if (position->callee) {
        workspace->native[stacks->native_count++] =
            xp_unwind_locate(position->callee, &workspace->unwinder);
    }
    if (position->registers.known) {
        stacks->native_count +=
            xp_unwind(workspace->native + stacks->native_count, &stacks->rooted,
                      XP_SESSION_MAX_DEPTH, &position->registers, &workspace->unwinder);
    }
}

static void name_libraries(xp_record_t *record, xp_memory_t *memory)
{
    xp_library_table_t *table = &xp_sampler_region(sampling.segment)->libraries;

    for (size_t i = 0; i < record->head.frame_count; i++) {
        xp_record_frame_t *frame = &record->frames[i];
        uintptr_t address = frame->place;

        if (frame->kind == XP_RECORD_FUNCTION || frame->kind == XP_RECORD_UNLISTED) {
            frame->library = xp_library_locate(&frame->place, table, address, memory);
        }
    }
}

static void capture(xp_record_t *record, workspace_t *workspace, const xp_thread_t *thread,
                    const xp_position_t *position)
{
    uintptr_t interpreter[XP_INTERPRETER_PARTS] = {0};
    xp_stacks_t stacks = {workspace->native, 0, false, &workspace->script, interpreter};
    xp_record_head_t *head = &record->head;
    size_t depth = sampling.session.options.depth;
    size_t count = 0;

    walk_script(interpreter, workspace, thread);
    walk_native(&stacks, workspace, position);
    if (!position->registers.known) {
        record->frames[count++] = (xp_record_frame_t){.kind = XP_RECORD_BLOCKED};
    }
    count += xp_stack_merge(record->frames + count, depth - count, &stacks);

    *head = (xp_record_head_t){.session = sampling.session.number, .tid = thread->tid};
    memcpy(head->thread_name, thread->name, sizeof(head->thread_name));
    head->frame_count = (uint16_t)(count < depth ? count : depth);
    head->end = stacks.rooted ? XP_STACK_ROOTED : XP_STACK_INCOMPLETE;
    if (count > depth || (count == depth && !stacks.rooted)) {
        head->end = XP_STACK_CUT;
    }
    head->text_length = (uint32_t)workspace->script.text_length;
    memcpy(record->frames + head->frame_count, workspace->script.text, head->text_length);
    name_libraries(record, &workspace->unwinder.memory);
}

/* The tally counts every sample. The collector reports those that it never received as dropped. */
void xp_sample_send(xp_record_t *record, xp_weight_t weight)
{
    xp_ring_t ring = xp_sampler_ring(sampling.segment);

    record->head.samples = weight.samples;
    record->head.value = weight.value;
    xp_sampler_region(sampling.segment)->tally.samples += weight.samples;
    xp_ring_push(&ring, record, xp_record_size(&record->head), NULL, 0);
}

void xp_sample_self(const xp_thread_t *thread, const xp_position_t *position, xp_weight_t weight)
{
    int error = errno;
    int index = occupy_workspace();

    if (index < 0) {
        sampling.dropped += sampling.kind != 0 ? weight.samples : 0;
        return;
    }
    workspace_t *workspace = &sampling.workspaces[index];

    xp_memory_reset(&workspace->unwinder.memory, false);
    capture(&workspace->record, workspace, thread, position);
    xp_sample_send(&workspace->record, weight);
    sampling.occupied[index] = false;
    errno = error;
}

void xp_sample_call(const xp_thread_t *thread, uintptr_t callee, const xp_call_site_t *site,
                    xp_weight_t weight)
{
    xp_position_t position = {.callee = callee};

    xp_registers_of_call(&position.registers, site);
    xp_sample_self(thread, &position, weight);
}

bool xp_sample_other(xp_record_t *record, const xp_thread_t *thread, const xp_position_t *position)
{
    int index = occupy_workspace();

    if (index < 0) {
        return false;
    }
    xp_memory_reset(&sampling.workspaces[index].unwinder.memory, true);
    capture(record, &sampling.workspaces[index], thread, position);
    sampling.occupied[index] = false;
    return true;
}
