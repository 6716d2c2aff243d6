/* SPDX-License-Identifier: Apache-2.0 */
#include "mod_xprof/supervisor.h"

#include <grp.h>
#include <linux/capability.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <ap_listen.h>
#include <ap_mpm.h>
#include <apr_strings.h>
#include <http_main.h>
#include <mpm_common.h>
#include <unixd.h>

#include "engine/collector/collector.h"
#include "engine/services/handover.h"
#include "engine/services/services.h"
#include "mod_xprof/state_dir.h"

/* After this many short lives in a row, only the periodic check starts another. */
#define MAX_SHORT_LIVES 5
#define SHORT_LIFE_NS (2 * XP_NS_PER_SECOND)

/* httpd serves nothing new while we wait. A collector that needs longer finishes by itself. */
#define STOP_WAIT_NS (300 * XP_NS_PER_MS)

static struct {
    const xp_server_t *server;
    const xp_collector_files_t *files;
    apr_pool_t *pool;
    apr_proc_t process; /* Its pid is 0 while there is none. */
    uint64_t born;
    int short_lives;
    bool was_stopped;
} supervisor;

/** mpm_itk's hook leaves a process root, or with the capability to become any user. */
static bool drop_privileges(apr_pool_t *pool)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {{0}};

    if (ap_run_drop_privileges(pool, ap_server_conf) != OK) {
        return false;
    }
    if (!ap_find_linked_module("mpm_itk.c")) {
        return true;
    }
    if (geteuid() == 0 && (setgroups(0, NULL) != 0 || setgid(ap_unixd_config.group_id) != 0 ||
                           setuid(ap_unixd_config.user_id) != 0)) {
        return false;
    }
    return syscall(SYS_capset, &header, none) == 0;
}

static int be_collector(void)
{
    const xp_server_t *server = supervisor.server;
    const xp_collector_files_t *files = supervisor.files;
    xp_collector_t collector = {server->segment, server->epoch,     server->settings,
                                server->cluster, server->receivers, NULL};

    ap_close_listeners();
    xp_state_dir_release();
    if (apr_pool_create_unmanaged(&collector.pool) != APR_SUCCESS ||
        !drop_privileges(collector.pool)) {
        return EXIT_FAILURE;
    }
    /* After the change of user, which would cancel it. */
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    prctl(PR_SET_NAME, "xprof-collector");
    umask(077);
    if (getppid() != server->parent) {
        return EXIT_FAILURE;
    }
    apr_status_t rv = xp_handover_thread_start(server->segment, files->handover, files->segment);
    if (rv == APR_SUCCESS) {
        rv = xp_collector_run(&collector, xp_services, &files->channel, files->turn);
    }
    if (rv != APR_SUCCESS) {
        ap_log_error(APLOG_MARK, APLOG_ERR, rv, ap_server_conf, "the collector could not start");
    }
    return rv == APR_SUCCESS ? EXIT_SUCCESS : EXIT_FAILURE;
}

static void on_change(int reason, void *data, int status);

static void spawn(void)
{
    sigset_t all;
    sigset_t before;

    /* Until the collector has its own handlers, a signal would run the parent's. */
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before);
    apr_status_t rv = apr_proc_fork(&supervisor.process, supervisor.pool);
    if (rv == APR_INCHILD) {
        /* Never status 15, on which the MPMs shut the whole server down. */
        _exit(be_collector());
    }
    sigprocmask(SIG_SETMASK, &before, NULL);
    supervisor.born = xp_clock_now();
    supervisor.was_stopped = false;
    if (rv != APR_INPARENT) {
        supervisor.process.pid = 0;
        ap_log_error(APLOG_MARK, APLOG_ERR, rv, ap_server_conf, "cannot fork the collector");
        return;
    }
    apr_proc_other_child_register(&supervisor.process, on_change, &supervisor, NULL,
                                  supervisor.pool);
}

static bool is_serving(void)
{
    int state;

    return ap_mpm_query(AP_MPMQ_MPM_STATE, &state) == APR_SUCCESS && state != AP_MPMQ_STOPPING;
}

static void on_change(int reason, void *data, int status)
{
    if (reason != APR_OC_REASON_DEATH && reason != APR_OC_REASON_LOST) {
        return;
    }
    apr_proc_other_child_unregister(data);
    supervisor.process.pid = 0;
    if (!is_serving()) {
        return;
    }
    bool was_short = xp_clock_now() - supervisor.born < SHORT_LIFE_NS;
    supervisor.short_lives = was_short ? supervisor.short_lives + 1 : 0;
    supervisor.server->segment->collector.restarts++;
    ap_log_error(APLOG_MARK, APLOG_WARNING, 0, ap_server_conf,
                 "the collector ended (status or signal %d); starting another", status);
    if (supervisor.short_lives <= MAX_SHORT_LIVES) {
        spawn();
    }
}

static apr_status_t stop(void *unused)
{
    pid_t pid = supervisor.process.pid;
    uint64_t deadline = xp_clock_now() + STOP_WAIT_NS;

    (void)unused;
    supervisor.pool = NULL;
    if (pid <= 0 || getpid() != supervisor.server->parent) {
        return APR_SUCCESS;
    }
    if (waitpid(pid, NULL, WNOHANG) == 0) {
        kill(pid, SIGTERM);
        kill(pid, SIGCONT);
    }
    while (waitpid(pid, NULL, WNOHANG) == 0 && xp_clock_now() < deadline) {
        apr_sleep(1000);
    }
    return APR_SUCCESS;
}

void xp_supervisor_start(const xp_server_t *server, const xp_collector_files_t *files,
                         apr_pool_t *pconf)
{
    supervisor.server = server;
    supervisor.files = files;
    supervisor.pool = pconf;
    apr_pool_cleanup_register(pconf, &supervisor, stop, apr_pool_cleanup_null);
    spawn();
}

/** Asks the kernel rather than the collector's heartbeat, which root must not read. */
static bool is_stopped(pid_t pid, apr_pool_t *scratch)
{
    char line[256] = "";
    apr_file_t *file;

    if (apr_file_open(&file, apr_psprintf(scratch, "/proc/%d/stat", (int)pid), APR_FOPEN_READ, 0,
                      scratch) != APR_SUCCESS) {
        return false;
    }
    (void)apr_file_gets(line, sizeof line, file);
    (void)apr_file_close(file);
    return strstr(line, ") T ") != NULL;
}

void xp_supervisor_check(apr_pool_t *scratch)
{
    if (!supervisor.pool || !is_serving()) {
        return;
    }
    if (supervisor.process.pid == 0) {
        spawn();
        return;
    }
    bool stopped = is_stopped(supervisor.process.pid, scratch);
    if (stopped && supervisor.was_stopped) {
        kill(supervisor.process.pid, SIGKILL);
    }
    supervisor.was_stopped = stopped;
}
