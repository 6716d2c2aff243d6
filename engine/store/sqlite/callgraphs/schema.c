/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/store/sqlite/callgraphs/db.h"

static const char version_1[] =
    /* The two halves of a packed graph (engine/callgraph/pack.h), each a zstd frame. */
    "CREATE TABLE shapes (id INTEGER PRIMARY KEY, key BLOB NOT NULL UNIQUE, body BLOB NOT NULL);"
    "CREATE TABLE graphs (id INTEGER PRIMARY KEY AUTOINCREMENT, shape INTEGER NOT NULL,"
    "  body BLOB NOT NULL);"
    "CREATE INDEX graphs_by_shape ON graphs (shape);"

    /* A label set is its exact scope, and a member of that and of every scope that holds it. */
    "CREATE TABLE scopes (id INTEGER PRIMARY KEY, kind INTEGER NOT NULL, labels TEXT NOT NULL,"
    "  UNIQUE (kind, labels));"
    "CREATE TABLE members (label_set INTEGER, scope INTEGER, PRIMARY KEY (label_set, scope))"
    "  WITHOUT ROWID;"
    "CREATE INDEX members_by_scope ON members (scope);"

    /*
     * Aggregates. One is its graph, at first that of its first profile, plus the profiles that are
     * not yet merged into that. While there are such, `edges` is too high.
     */
    "CREATE TABLE windows (id INTEGER PRIMARY KEY, uid TEXT NOT NULL UNIQUE,"
    "  label_set INTEGER NOT NULL, start INTEGER NOT NULL, graph INTEGER, bytes INTEGER,"
    "  uploaded INTEGER NOT NULL DEFAULT 0, last_profile INTEGER, written INTEGER,"
    "  edges, metrics, profiles, wt, cpu, io, peak_memory);"
    "CREATE INDEX windows_by_graph ON windows (graph);"
    "CREATE INDEX windows_by_write ON windows (uploaded, last_profile);"
    "CREATE TABLE placements (scope INTEGER, start INTEGER, window_id INTEGER,"
    "  PRIMARY KEY (scope, start, window_id)) WITHOUT ROWID;"

    /*
     * A profile without a graph is there only so that its id is known. `unmerged` is 1 while it
     * waits to be merged into its window's graph, and 2 if that graph would grow too large.
     */
    "CREATE TABLE profiles (id INTEGER PRIMARY KEY AUTOINCREMENT, uid TEXT NOT NULL UNIQUE,"
    "  window_id INTEGER NOT NULL, graph INTEGER, bytes INTEGER, time INTEGER, file TEXT,"
    "  origin INTEGER, unmerged INTEGER NOT NULL,"
    "  edges, metrics, profiles, wt, cpu, io, peak_memory);"
    "CREATE INDEX profiles_by_graph ON profiles (graph);"
    "CREATE INDEX profiles_by_window ON profiles (window_id);"
    "CREATE INDEX unmerged_profiles ON profiles (window_id, unmerged, graph) WHERE unmerged;"

    /* `source` hashes the ids of the graphs summed, so that equal rollups share one graph. */
    "CREATE TABLE rollups (scope INTEGER, start INTEGER, span INTEGER, graph INTEGER NOT NULL,"
    "  source BLOB NOT NULL, PRIMARY KEY (scope, start, span DESC)) WITHOUT ROWID;"
    "CREATE INDEX rollups_by_graph ON rollups (graph);"
    "CREATE INDEX rollups_by_source ON rollups (source);"
    "CREATE TABLE stale (scope INTEGER, span INTEGER, start INTEGER,"
    "  PRIMARY KEY (scope, span, start)) WITHOUT ROWID;";

static const char *const migrations[] = {version_1, NULL};

const xp_schema_t xp_cgdb_schema = {"callgraphs.db", migrations, .durable = true};
