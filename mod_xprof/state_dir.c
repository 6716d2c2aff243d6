/* SPDX-License-Identifier: Apache-2.0 */
#include "mod_xprof/state_dir.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <unixd.h>

/* Not versioned: an upgraded module must find the lock that its predecessor took. */
#define RETAINED_KEY "xprof-state-dir"

/* httpd's group may reach the socket for PHP workers. Every other file is closed to the group. */
#define MODE (S_IRWXU | S_IXGRP)

static int *held_lock(void)
{
    int *lock = ap_retained_data_get(RETAINED_KEY);

    if (!lock) {
        lock = ap_retained_data_create(RETAINED_KEY, sizeof *lock);
        *lock = -1;
    }
    return lock;
}

void xp_state_dir_release(void)
{
    int *lock = held_lock();

    if (*lock >= 0) {
        close(*lock);
        *lock = -1;
    }
}

static bool is_held(const char *path)
{
    struct stat held;
    struct stat named;

    return fstat(*held_lock(), &held) == 0 && stat(path, &named) == 0 &&
           held.st_dev == named.st_dev && held.st_ino == named.st_ino;
}

/** Only an empty directory that is no link changes hands, so a wrong path gives nothing away. */
static void give_to_httpd_user(const char *path)
{
    int file = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *directory = file < 0 ? NULL : fdopendir(file);
    struct stat status;
    int entries = 0;

    if (!directory) {
        return;
    }
    while (entries <= 2 && readdir(directory)) {
        entries++;
    }
    if (entries <= 2 && fstat(file, &status) == 0 && status.st_uid == 0 &&
        !(status.st_mode & S_ISVTX) &&
        fchown(file, ap_unixd_config.user_id, ap_unixd_config.group_id) == 0) {
        (void)fchmod(file, MODE);
    }
    closedir(directory);
}

static void create_parents(const char *path, apr_pool_t *scratch)
{
    mode_t mask = umask(022); /* httpd's user must be able to pass through new parents. */

    /* A failure shows when the directory is opened. */
    (void)apr_dir_make_recursive(ap_make_dirstr_parent(scratch, path), APR_FPROT_OS_DEFAULT,
                                 scratch);
    umask(mask);
}

apr_status_t xp_state_dir_claim(const char *path, apr_pool_t *scratch)
{
    if (is_held(path)) {
        return APR_SUCCESS;
    }
    create_parents(path, scratch);
    if (mkdir(path, MODE) != 0 && errno != EEXIST) {
        return errno;
    }
    if (geteuid() == 0) {
        give_to_httpd_user(path);
    }
    int lock = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (lock < 0) {
        return errno;
    }
    if (flock(lock, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
        close(lock);
        return APR_EBUSY;
    }
    xp_state_dir_release();
    *held_lock() = lock;
    return APR_SUCCESS;
}
