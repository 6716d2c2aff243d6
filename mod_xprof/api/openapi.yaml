# SPDX-License-Identifier: Apache-2.0
# Served at /api/openapi.yaml, with `servers` added. tests/integration/test_openapi.py checks it.
openapi: 3.0.3
info:
  title: mod_xprof
  version: "1"
  license: {name: Apache-2.0}
  description: |
    A production profiler for Apache httpd and PHP.

    Access is whatever the `<Location>` requires. Routes that change something refuse requests from
    another site with 403. Any route answers 503 while the profiler is off. A 503 with `Retry-After`
    says that the routes hold their share of the server; send the request again. A flag is on when
    it is present, unless it is `0` or `false`. Times are Unix seconds unless a name says otherwise.
    In a section with XProfSites, routes that concern the whole server answer 403.
    Later releases may add fields.
security: [{}, {basic: []}]
tags:
  - {name: Server}
  - {name: Monitors, description: "XProf's API. With POST, parameters may also be a form body."}
  - {name: Traces, description: The stored trace of each request.}
  - {name: Watching, description: "Deploys, incidents and alerts."}
  - {name: Reports, description: Short texts for a ticket or an assistant.}
  - {name: Prof, description: "Profiles of the whole server, as with HBase's ProfileServlet."}
  - {name: Call graphs, description: "The XHProf aggregator's API, and the same data as numbers."}

paths:
  /api/health:
    get:
      operationId: getHealth
      tags: [Server]
      summary: The state of the module, the probes, the collector and the store
      responses:
        "200":
          description: "`problems` is empty when all is well."
          content: {application/json: {schema: {$ref: "#/components/schemas/Health"}}}
        default: &error {$ref: "#/components/responses/Error"}
  /metrics:
    get:
      operationId: getMetrics
      tags: [Server]
      summary: Request and monitor histograms, and drop counters
      responses:
        "200":
          description: Prometheus's text format, version 0.0.4.
          content: &text {text/plain: {schema: {type: string}}}
        default: *error
  /api/openapi.yaml:
    get:
      operationId: getOpenApi
      tags: [Server]
      summary: This file
      responses:
        "200": {description: OpenAPI 3.0., content: {application/yaml: {schema: {type: string}}}}
        default: *error

  /api/funs:
    parameters:
      - {name: query, in: query, description: As typed so far., schema: {type: string}}
    get:
      operationId: completeQuery
      tags: [Monitors]
      summary: Complete a monitor's query
      responses: &completions
        "200":
          description: Each `expansion` is text to append to the query.
          content:
            application/json:
              schema:
                type: object
                properties:
                  expansion: {type: string, description: What all matches share.}
                  total: {type: integer, description: "Of matches, listed or not."}
                  matches:
                    type: array
                    items:
                      type: object
                      properties:
                        expansion: {type: string}
                        label: {type: string}
                        kind: {type: string}
        default: *error
    post: {operationId: completeQueryByPost, tags: [Monitors], responses: *completions}
  /api/get_callees:
    parameters: &mfa
      - &mod {$ref: "#/components/parameters/mod"}
      - &fun {$ref: "#/components/parameters/fun"}
      - &arity {$ref: "#/components/parameters/arity"}
    get:
      operationId: getCallees
      tags: [Monitors]
      summary: The functions that a function's code calls
      responses: &queries
        "200":
          description: Queries.
          content: {application/json: {schema: {type: array, items: {type: string}}}}
        default: *error
    post: {operationId: getCalleesByPost, tags: [Monitors], responses: *queries}
  /api/mon_start:
    parameters:
      - &query {$ref: "#/components/parameters/query"}
    get:
      operationId: startMonitor
      tags: [Monitors]
      summary: Start a monitor
      description: 400 gives the column of a bad query; 409 means that its function has a monitor.
      responses: &done
        "204": {description: Done.}
        default: *error
    post: {operationId: startMonitorByPost, tags: [Monitors], responses: *done}
  /api/mon_stop:
    parameters: *mfa
    get: {operationId: stopMonitor, tags: [Monitors], summary: Stop a monitor, responses: *done}
    post: {operationId: stopMonitorByPost, tags: [Monitors], responses: *done}
  /api/mon_get_all:
    get:
      operationId: listMonitors
      tags: [Monitors]
      summary: List the monitors
      responses: &monitors
        "200":
          description: Newest first.
          content:
            application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Monitor"}}}
        default: *error
    post: {operationId: listMonitorsByPost, tags: [Monitors], responses: *monitors}
  /api/data:
    parameters:
      - *mod
      - *fun
      - *arity
      - {name: last_ts, in: query, description: Only later seconds., schema: {type: integer}}
      - {name: buckets, in: query, description: Add each second's bins., schema: {type: boolean}}
    get:
      operationId: getMonitorData
      tags: [Monitors]
      summary: A monitor's last 600 seconds
      responses: &seconds
        "200":
          description: Oldest first.
          content:
            application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Second"}}}
        "404": &unmonitored {description: That function has no monitor.}
        default: *error
    post: {operationId: getMonitorDataByPost, tags: [Monitors], responses: *seconds}
  /api/trace_set:
    parameters:
      - {name: spec, in: query, required: true, schema: {type: string, enum: [all, pause]}}
    get:
      operationId: setMonitoring
      tags: [Monitors]
      summary: Pause or resume every monitor
      description: Any other `spec` gets 400 with no body.
      responses: *done
    post: {operationId: setMonitoringByPost, tags: [Monitors], responses: *done}
  /api/trace_status:
    get:
      operationId: getMonitoring
      tags: [Monitors]
      summary: Whether monitors are running
      responses: &monitoring
        "200":
          description: On `overflow`, monitors have paused themselves for their cost.
          content:
            application/json:
              schema:
                type: object
                properties:
                  status: {type: string, enum: [initialized, running, paused, overflow]}
                  message: {type: string, description: Only on overflow.}
        default: *error
    post: {operationId: getMonitoringByPost, tags: [Monitors], responses: *monitoring}
  /api/capture:
    parameters:
      - *mod
      - *fun
      - *arity
      - name: threshold
        in: query
        required: true
        description: Capture calls that take at least this many milliseconds.
        schema: {type: number, minimum: 0, maximum: 86400000}
      - {name: limit, in: query, required: true, schema: {type: integer, minimum: 1, maximum: 1000}}
    get:
      operationId: startCapture
      tags: [Monitors]
      summary: Capture the arguments and results of slow calls
      responses: &capturing
        "202":
          description: It replaces the monitor's earlier capture.
          content:
            application/json: {schema: {type: object, properties: {capture_id: {type: integer}}}}
        "404": *unmonitored
        default: *error
    post: {operationId: startCaptureByPost, tags: [Monitors], responses: *capturing}
  /api/capture_stop:
    parameters: *mfa
    get:
      operationId: stopCapture
      tags: [Monitors]
      summary: Stop capturing
      responses: &stopped
        "204": {description: Done.}
        "404": {description: "That function has no monitor, or has had no capture."}
        default: *error
    post: {operationId: stopCaptureByPost, tags: [Monitors], responses: *stopped}
  /api/capture_data:
    parameters:
      - *mod
      - *fun
      - *arity
      - {name: offset, in: query, description: The last id seen., schema: {type: integer}}
    get:
      operationId: getCapture
      tags: [Monitors]
      summary: The captured calls
      responses: &captured
        "200":
          description: Oldest first.
          content: {application/json: {schema: {$ref: "#/components/schemas/Capture"}}}
        "404": *unmonitored
        default: *error
    post: {operationId: getCaptureByPost, tags: [Monitors], responses: *captured}
  /api/mode:
    get:
      operationId: getMode
      tags: [Monitors]
      summary: The syntax mode, for XProf's clients
      responses: &mode
        "200":
          description: Always the same.
          content:
            application/json:
              schema: {type: object, properties: {mode: {type: string, enum: [erlang]}}}
        default: *error
    post: {operationId: getModeByPost, tags: [Monitors], responses: *mode}
  /api/fav_enabled:
    get:
      operationId: hasFavourites
      tags: [Monitors]
      summary: Whether favourite queries can be saved
      responses: &enabled
        "200":
          description: Always true.
          content:
            application/json: {schema: {type: object, properties: {enabled: {type: boolean}}}}
        default: *error
    post: {operationId: hasFavouritesByPost, tags: [Monitors], responses: *enabled}
  /api/fav_get_all:
    get:
      operationId: listFavourites
      tags: [Monitors]
      summary: List the favourite queries
      responses: *queries
    post: {operationId: listFavouritesByPost, tags: [Monitors], responses: *queries}
  /api/fav_add:
    parameters: [*query]
    get:
      operationId: addFavourite
      tags: [Monitors]
      summary: Save a favourite, and list them all
      responses: *queries
    post: {operationId: addFavouriteByPost, tags: [Monitors], responses: *queries}
  /api/fav_remove:
    parameters: [*query]
    get:
      operationId: removeFavourite
      tags: [Monitors]
      summary: Remove a favourite, and list the rest
      responses: *queries
    post: {operationId: removeFavouriteByPost, tags: [Monitors], responses: *queries}

  /api/traces:
    get:
      operationId: searchTraces
      tags: [Traces]
      summary: Search the traces
      parameters:
        - &filter {$ref: "#/components/parameters/filter"}
        - &origin {$ref: "#/components/parameters/origin"}
        - &vhost {$ref: "#/components/parameters/vhost"}
        - &after {$ref: "#/components/parameters/after"}
        - &before {$ref: "#/components/parameters/before"}
        - &tz {$ref: "#/components/parameters/tz"}
        - &time_limit {$ref: "#/components/parameters/time_limit"}
        - &page {name: limit, in: query, schema: {type: integer, minimum: 1, default: 500}}
        - {name: cursor, in: query, description: The last page's `next`., schema: {type: string}}
        - {name: sort, in: query, schema: {type: string, enum: [start, duration], default: start}}
      responses:
        "200":
          description: The newest or the longest first, and at most 500.
          content:
            application/json:
              schema:
                type: object
                required: [traces, next]
                properties:
                  traces: {type: array, items: {$ref: "#/components/schemas/TraceSummary"}}
                  next: {type: string, nullable: true}
                  widened:
                    type: string
                    description: Present if redaction makes the filter match more than its value.
                  incomplete: &incomplete
                    type: boolean
                    description: The time limit was reached, or a part of the store could not be read.
                  range: &range {$ref: "#/components/schemas/Range"}
        default: *error
    delete:
      operationId: eraseTraces
      tags: [Traces]
      summary: Erase the traces that match
      description: >-
        It answers once their text is in no file of this server, which can take a minute. Run it
        again after any other reply. A filter that redaction would widen is refused.
      parameters:
        - {name: filter, in: query, required: true, schema: {type: string, minLength: 1}}
        - {name: origin, in: query, schema: {type: string, enum: [http, job, all], default: all}}
        - *vhost
        - *after
        - *before
        - *tz
        - {name: dry_run, in: query, description: Only count them., schema: {type: boolean}}
      responses:
        "200":
          description: How many traces were erased, or with `dry_run` would be.
          content:
            application/json:
              schema:
                type: object
                properties:
                  deleted: {type: integer}
                  matches: {type: integer}
                  unsearched_files:
                    type: array
                    items: {type: string}
                    description: Damaged or disused stores in the state directory, which were left alone.
        default: *error
  /api/traces/scatter:
    get:
      operationId: getScatter
      tags: [Traces]
      summary: Points for a latency plot
      parameters:
        - *filter
        - *origin
        - *vhost
        - *after
        - *before
        - *tz
        - *time_limit
        - name: limit
          in: query
          schema: {type: integer, minimum: 1, maximum: 5000, default: 2000}
      responses:
        "200":
          description: |
            Each point is a trace's start, duration_ms, status and id. That of a job or a command
            then has whether it failed.
          content:
            application/json:
              schema:
                type: object
                properties:
                  points:
                    type: array
                    items: {type: array, items: {oneOf: [{type: number}, {type: string}, {type: boolean}]}}
                  count: {type: integer, description: "Of traces, plotted or not."}
                  sampled: {type: boolean}
                  incomplete: *incomplete
                  range: *range
        default: *error
  /api/traces/fields:
    get:
      operationId: listFilterKeys
      tags: [Traces]
      summary: The keys of the filter language
      responses:
        "200":
          description: Labels and annotations in use are included.
          content:
            application/json:
              schema:
                type: object
                properties:
                  fields:
                    type: array
                    items:
                      type: object
                      properties:
                        name: {type: string}
                        type: {type: string}
                        help: {type: string}
                        example: {type: string}
        default: *error
  /api/traces/values:
    get:
      operationId: listFilterValues
      tags: [Traces]
      summary: The values of a string key in recent traces
      parameters:
        - {name: key, in: query, required: true, schema: {type: string}}
        - {name: prefix, in: query, schema: {type: string}}
        - *filter
        - *origin
        - *vhost
        - *after
        - *before
        - *tz
        - *time_limit
      responses:
        "200":
          description: Commonest first.
          content:
            application/json:
              schema:
                type: object
                properties:
                  values:
                    type: array
                    items:
                      type: object
                      properties: {value: {type: string}, count: {type: integer}}
        default: *error
  /api/traces/{id}:
    get:
      operationId: getTrace
      tags: [Traces]
      summary: One request in full
      parameters:
        - &id {name: id, in: path, required: true, schema: {type: string}}
      responses:
        "200":
          description: "`start_ms` counts from the request's start."
          content: {application/json: {schema: {$ref: "#/components/schemas/Trace"}}}
        default: *error
  /api/traces/{id}/links:
    get:
      operationId: getTraceLinks
      tags: [Traces]
      summary: The trace that made this request, and those that served its calls
      parameters: [*id]
      responses:
        "200":
          description: They are linked by the traceparent header that XProfPropagate adds.
          content:
            application/json:
              schema:
                type: object
                properties:
                  caller: {nullable: true, allOf: [{$ref: "#/components/schemas/TraceSummary"}]}
                  callees:
                    type: array
                    items:
                      allOf:
                        - {$ref: "#/components/schemas/TraceSummary"}
                        - type: object
                          properties:
                            parent_id: {type: string, description: The `span_id` of the remote call.}
                  incomplete: {type: boolean, description: The search stopped early.}
        default: *error
  /api/traces/{id}/profile:
    get:
      operationId: getTraceProfile
      tags: [Traces]
      summary: One request's samples
      parameters:
        - *id
        - &output {$ref: "#/components/parameters/output"}
        - &jstackdepth {$ref: "#/components/parameters/jstackdepth"}
        - &simple {$ref: "#/components/parameters/simple"}
        - &reverse {$ref: "#/components/parameters/reverse"}
        - &total {$ref: "#/components/parameters/total"}
        - &width {$ref: "#/components/parameters/width"}
        - &height {$ref: "#/components/parameters/height"}
        - &minwidth {$ref: "#/components/parameters/minwidth"}
        - &download {$ref: "#/components/parameters/download"}
      responses: &profile
        "200": {$ref: "#/components/responses/Profile"}
        default: *error
  /api/flamegraph:
    get:
      operationId: getFlameGraph
      tags: [Traces]
      summary: The samples of many requests, merged or compared
      description: |
        Any `base_` parameter makes it a comparison, per request. The headers `X-Requests` and
        `X-Base-Requests` count the requests on each side.
      parameters:
        - *filter
        - *origin
        - *vhost
        - *after
        - *before
        - &base_filter {name: base_filter, in: query, schema: {type: string}}
        - &base_after {name: base_after, in: query, schema: {type: string}}
        - &base_before {name: base_before, in: query, schema: {type: string}}
        - *tz
        - *time_limit
        - *output
        - *jstackdepth
        - *simple
        - *reverse
        - *total
        - *width
        - *height
        - *minwidth
        - *download
      responses: *profile
  /api/differences:
    get:
      operationId: listDifferences
      tags: [Traces]
      summary: The code that made these requests slower or faster than a baseline
      description: At least one `base_` parameter is needed.
      parameters:
        - *filter
        - *origin
        - *vhost
        - *after
        - *before
        - *base_filter
        - *base_after
        - *base_before
        - *tz
        - *time_limit
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 500, default: 20}}
      responses:
        "200":
          description: The largest change first. Times are for each request.
          content:
            application/json:
              schema:
                type: object
                properties:
                  differences: &differences
                    type: array
                    items:
                      allOf:
                        - {$ref: "#/components/schemas/Cause"}
                        - type: object
                          properties:
                            spent_in: {type: string, description: Such as mysqli_query.}
                            before_ms: {type: number}
                            after_ms: {type: number}
                  requests: {type: integer}
                  base_requests: {type: integer}
                  range: *range
        default: *error
  /api/hot-functions:
    get:
      operationId: listHotFunctions
      tags: [Traces]
      summary: The code in which these requests spent most time
      parameters:
        - *filter
        - *origin
        - *vhost
        - *after
        - *before
        - *tz
        - *time_limit
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 500, default: 20}}
      responses:
        "200":
          description: The costliest first. Times are for each request.
          content:
            application/json:
              schema:
                type: object
                properties:
                  functions:
                    type: array
                    items:
                      allOf:
                        - {$ref: "#/components/schemas/Cause"}
                        - type: object
                          properties: {spent_in: {type: string}, time_ms: {type: number}}
                  requests: {type: integer}
                  range: *range
        default: *error
  /api/traces/{id}/report:
    get:
      operationId: getTraceReport
      tags: [Reports]
      summary: What was slow in one request, why and where
      parameters: [*id]
      responses: &report
        "200":
          description: Under 8 KB, without request values or addresses.
          content: {text/markdown: {schema: {type: string}}}
        default: *error
  /api/findings/{id}/report:
    get:
      operationId: getFindingReport
      tags: [Reports]
      summary: One finding, by default in the last hour, with its costliest trace
      parameters:
        - {name: id, in: path, required: true, schema: {type: string}}
        - *filter
        - *origin
        - *vhost
        - *after
        - *before
        - *tz
      responses: *report
  /api/deploys/{id}/report:
    get:
      operationId: getDeployReport
      tags: [Reports]
      summary: What one deploy changed, and where
      parameters: [&record_id {name: id, in: path, required: true, schema: {type: string}}]
      responses: *report
  /api/incidents/{id}/report:
    get:
      operationId: getIncidentReport
      tags: [Reports]
      summary: One incident, with its cause and an example
      parameters: [*record_id]
      responses: *report
  /mcp:
    post:
      operationId: sendMcpMessage
      tags: [Reports]
      summary: The Model Context Protocol, revisions 2025-06-18 to 2026-07-28
      requestBody:
        description: One JSON-RPC message, of at most 64 KiB.
        content: {application/json: {schema: {type: object}}}
      responses:
        "202": {description: The message was a notification.}
        default:
          description: A JSON-RPC result or error.
          content: {application/json: {schema: {type: object, additionalProperties: true}}}
  /api/overview:
    get:
      operationId: getOverview
      tags: [Traces]
      summary: Where the time went, by default in the last hour
      parameters:
        - *filter
        - *origin
        - *vhost
        - *after
        - *before
        - *tz
        - *time_limit
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 500, default: 20}}
        - &endpoint_sort
          name: sort
          in: query
          description: Whether endpoints are ranked by `total_ms` or by `max_memory`.
          schema: {type: string, enum: [time, memory], default: time}
      responses:
        "200":
          description: Each list is ranked, and cut at `limit`.
          content: {application/json: {schema: {$ref: "#/components/schemas/Overview"}}}
        default: *error
  /api/endpoints:
    get:
      operationId: listEndpoints
      tags: [Traces]
      summary: Counts, percentiles and time by layer, for each endpoint
      parameters: [*filter, *origin, *vhost, *after, *before, *tz, *time_limit, *page, *endpoint_sort]
      responses:
        "200":
          description: Largest first.
          content:
            application/json:
              schema:
                type: object
                properties:
                  endpoints: &endpoints
                    type: array
                    items: {$ref: "#/components/schemas/Endpoint"}
                  range: *range
                  sampled: &sampled {type: boolean, description: The figures are estimates.}
                  incomplete: &lacking
                    type: boolean
                    description: Some of the window's requests are missing from the figures.
        default: *error
  /api/jobs:
    get:
      operationId: listJobs
      tags: [Traces]
      summary: The latest runs of each job and command, and the memory of the workers
      description: For counts and percentiles, ask /api/endpoints with origin=job.
      parameters: [*filter, *vhost, *after, *before, *tz, *time_limit]
      responses:
        "200":
          description: In both lists, the latest to run comes first.
          content:
            application/json:
              schema:
                type: object
                properties:
                  jobs: {type: array, items: {$ref: "#/components/schemas/Job"}}
                  workers: {type: array, items: {$ref: "#/components/schemas/Worker"}}
                  incomplete: {type: boolean, description: Some jobs may be missing.}
                  range: *range
        default: *error
  /api/inflight:
    get:
      operationId: listInflight
      tags: [Traces]
      summary: The requests that are running now
      responses:
        "200":
          description: Oldest first.
          content:
            application/json:
              schema:
                type: object
                properties:
                  requests: {type: array, items: {$ref: "#/components/schemas/Inflight"}}
        default: *error

  /api/deploys:
    get:
      operationId: listDeploys
      tags: [Watching]
      summary: The deploys, newest first
      parameters: &record_list
        - *vhost
        - *after
        - *before
        - *tz
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 2000, default: 100}}
      responses:
        "200":
          description: With `vhost`, that site's and the whole server's.
          content:
            application/json:
              schema:
                type: object
                properties: {deploys: {type: array, items: {$ref: "#/components/schemas/Deploy"}}}
        default: *error
    post:
      operationId: addDeploy
      tags: [Watching]
      summary: Mark a deploy
      description: The parameters may also be a form body, or the members of a JSON object.
      parameters:
        - {name: name, in: query, required: true, schema: {type: string, maxLength: 120}}
        - {name: vhost, in: query, description: By default the whole server., schema: {type: string}}
        - {name: time, in: query, description: Within the last 30 days., schema: {type: string}}
        - *tz
      responses:
        "201":
          description: The new deploy.
          content: {application/json: {schema: {$ref: "#/components/schemas/Deploy"}}}
        default: *error
  /api/deploys/{id}:
    get:
      operationId: getDeploy
      tags: [Watching]
      summary: A deploy's verdict, as of now
      parameters: [*record_id]
      responses:
        "200":
          description: Up to 50 changes, the worst first.
          content:
            application/json:
              schema:
                allOf:
                  - {$ref: "#/components/schemas/Deploy"}
                  - type: object
                    properties:
                      changes: {type: array, items: {$ref: "#/components/schemas/Change"}}
                      judged: {type: integer, description: Endpoints and jobs that were compared.}
                      unjudged: {type: integer, description: Those with too little traffic.}
                      requests: {type: integer}
                      base_requests: {type: integer}
        default: *error
  /api/incidents:
    get:
      operationId: listIncidents
      tags: [Watching]
      summary: The incidents that overlap the window, newest first
      parameters: *record_list
      responses:
        "200":
          description: With `vhost`, that site's and the whole server's.
          content:
            application/json:
              schema:
                type: object
                properties:
                  incidents: {type: array, items: {$ref: "#/components/schemas/Incident"}}
        default: *error
  /api/incidents/{id}:
    get:
      operationId: getIncident
      tags: [Watching]
      summary: An incident and its evidence
      parameters: [*record_id]
      responses:
        "200":
          description: Its examples open at /api/traces/{id}, even after the store was thinned.
          content:
            application/json:
              schema:
                allOf:
                  - {$ref: "#/components/schemas/Incident"}
                  - type: object
                    properties:
                      differences: *differences
                      has_flamegraph: {type: boolean}
                      workers: {$ref: "#/components/schemas/Workers"}
        default: *error
  /api/incidents/{id}/flamegraph:
    get:
      operationId: getIncidentFlameGraph
      tags: [Watching]
      summary: The kept samples of a slowdown, compared with those before it
      parameters:
        [*record_id, *output, *jstackdepth, *simple, *reverse, *total, *width, *height, *minwidth,
         *download]
      responses: *profile
  /api/incidents/{id}/mute:
    parameters: [*record_id]
    post:
      operationId: muteIncident
      tags: [Watching]
      summary: Send no alerts for this incident, or for its cause in the next seven days
      responses: &incident
        "200":
          description: The incident.
          content: {application/json: {schema: {$ref: "#/components/schemas/Incident"}}}
        default: *error
    delete:
      operationId: unmuteIncident
      tags: [Watching]
      summary: Take that back
      responses: *incident
  /api/alerts:
    get:
      operationId: listReceivers
      tags: [Watching]
      summary: The state of each XProfAlert, without its URL
      responses: &receivers
        "200":
          description: In the order of the configuration.
          content:
            application/json:
              schema:
                type: object
                properties:
                  receivers:
                    type: array
                    items:
                      type: object
                      properties:
                        number: {type: integer}
                        format:
                          {type: string, enum: [json, slack, discord, teams, alertmanager, mail]}
                        problem: {type: string, nullable: true, description: Of the last attempt.}
                        last_sent: {type: number, nullable: true}
                        lost: {type: integer, description: Alerts given up after an hour.}
                        testing: {type: boolean}
        default: *error
  /api/alerts/test:
    post:
      operationId: testAlerts
      tags: [Watching]
      summary: Send a test to each receiver, and wait for the results
      responses: *receivers

  /prof:
    get:
      operationId: startProfiling
      tags: [Prof]
      summary: Start a session, or go to the last result
      parameters:
        - name: event
          in: query
          description: One of /prof/events.
          schema: {type: string, default: cpu}
        - name: duration
          in: query
          description: Seconds, clamped to 1 to 3600.
          schema: {type: number, default: 10}
        - name: interval
          in: query
          description: In the event's unit.
          schema: {type: integer, format: int64, minimum: 1, maximum: 1000000000000}
        - name: bufsize
          in: query
          description: Frames in the result's tree. Samples that need more are dropped.
          schema: {type: integer, format: int64, minimum: 1, default: 400000}
        - {name: thread, in: query, description: Keep threads apart., schema: {type: boolean}}
        - {name: pid, in: query, description: Only this worker., schema: {type: integer}}
        - name: refreshDelay
          in: query
          description: Seconds to add to `Refresh`.
          schema: {type: integer, minimum: 0, maximum: 3600}
        - {name: last, in: query, description: Start nothing; redirect., schema: {type: boolean}}
        - *output
        - *jstackdepth
        - *simple
        - *reverse
        - *total
        - *width
        - *height
        - *minwidth
      responses:
        "202":
          description: The session has started.
          headers:
            Refresh: {required: true, description: SECONDS;URL, schema: {type: string}}
            Location: &result {required: true, description: The result., schema: {type: string}}
          content: *text
        "302": {description: "For `last`.", headers: {Location: *result}, content: *text}
        "400": &bad {description: A bad parameter. The text says what is allowed., content: *text}
        "404": {description: "For `last`: there is no result yet.", content: *text}
        "409":
          description: A session is running. The text names the last result.
          headers: {Retry-After: {required: true, schema: {type: integer}}}
          content: *text
        "500": &failed {description: "`Profiler error:` and the reason.", content: *text}
        default: *error
    delete:
      operationId: stopProfiling
      tags: [Prof]
      summary: Stop the session, and keep what it has sampled
      responses:
        "202": {description: The result follows., headers: {Location: *result}, content: *text}
        "404": {description: No session is running., content: *text}
        default: *error
  /prof/events:
    get:
      operationId: listEvents
      tags: [Prof]
      summary: What a session can count
      responses:
        "200":
          description: The default comes first.
          content:
            application/json:
              schema:
                type: object
                properties:
                  events: {type: array, items: {$ref: "#/components/schemas/ProfEvent"}}
        default: *error
  /prof/results:
    get:
      operationId: listResults
      tags: [Prof]
      summary: The running session and the stored results
      responses:
        "200":
          description: Newest first.
          content: {application/json: {schema: {$ref: "#/components/schemas/ProfResults"}}}
        default: *error
  /prof/results/{file}:
    get:
      operationId: getResult
      tags: [Prof]
      summary: A result, in any format
      description: While its session runs, the reply is a 200 with a line of text and `Refresh`.
      parameters:
        - name: file
          in: path
          required: true
          description: Its name, and optionally a format's extension, such as `.pb.gz`.
          schema: {type: string}
        - *output
        - *jstackdepth
        - *simple
        - *reverse
        - *total
        - *width
        - *height
        - *minwidth
        - *download
      responses:
        "200": {$ref: "#/components/responses/Profile"}
        "400": *bad
        "404": {description: There is no such result., content: *text}
        "500": *failed
        default: *error

  /profile:
    get:
      operationId: listProfiles
      tags: [Call graphs]
      summary: Recent aggregates and profiles
      parameters:
        - &raw {$ref: "#/components/parameters/raw"}
      responses:
        "200":
          description: Newest first.
          content:
            application/json:
              schema:
                type: object
                properties:
                  activeAggregates: &infos
                    type: array
                    items: {$ref: "#/components/schemas/XhProfileInfo"}
                  recent: *infos
        default: &xhError {$ref: "#/components/responses/AggregatorError"}
    post:
      operationId: collectProfile
      tags: [Call graphs]
      summary: Store one profile
      parameters: &uploading
        - name: labels
          in: query
          description: For every profile. It can also be given as JSON, `labels={"app":"shop"}`.
          style: deepObject
          explode: true
          schema: {$ref: "#/components/schemas/Labels"}
        - name: sample
          in: query
          description: Each profile stands for this many requests.
          schema: {type: integer, minimum: 0, default: 1}
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/XhProfile"}}}
      responses: &stored
        "202":
          description: Stored. If nothing was new, the status is 409.
          headers:
            XProf-Stored: {required: true, schema: {type: integer}}
            XProf-Duplicates: {required: true, schema: {type: integer}}
            XProf-Id: {description: "The first id, percent-encoded.", schema: {type: string}}
        default: *xhError
  /upload/profile:
    post:
      operationId: uploadProfile
      tags: [Call graphs]
      summary: Store an XHProf file
      parameters: *uploading
      requestBody: {$ref: "#/components/requestBodies/Files"}
      responses: *stored
  /upload/profiles:
    post:
      operationId: uploadProfiles
      tags: [Call graphs]
      summary: Store several XHProf files
      parameters: *uploading
      requestBody: {$ref: "#/components/requestBodies/Files"}
      responses: *stored
  /import:
    post:
      operationId: importProfile
      tags: [Call graphs]
      summary: Store what php-profiler and Buggregator's clients send
      parameters: *uploading
      requestBody: {$ref: "#/components/requestBodies/Files"}
      responses:
        "200":
          description: Stored, or known already.
          content: {application/json: {schema: {type: object, properties: {ok: {type: boolean}}}}}
        default: *xhError
  /profile.dot:
    get:
      operationId: drawProfile
      tags: [Call graphs]
      summary: The costliest calls, for Graphviz
      parameters: &drawing
        - &aggregate {$ref: "#/components/parameters/aggregate"}
        - *tz
        - &rootSymbol {name: rootSymbol, in: query, schema: {type: string, default: main()}}
        - name: graphLimit
          in: query
          description: Of nodes; at most 500 are drawn.
          schema: {type: integer, minimum: 0, default: 50}
        - {name: graphPriority, in: query, schema: {$ref: "#/components/schemas/Resource"}}
      responses:
        "200": {description: DOT., content: {text/vnd.graphviz: {schema: {type: string}}}}
        default: *xhError
  /profile/find-symbol:
    get:
      operationId: findSymbol
      tags: [Call graphs]
      summary: Functions whose names contain some text
      parameters:
        - *aggregate
        - *tz
        - &match {name: match, in: query, description: In any case., schema: {type: string}}
        - &hundred {name: limit, in: query, schema: {type: integer, minimum: 0, default: 100}}
      responses:
        "200":
          description: By inclusive wall time.
          content:
            application/json:
              schema: {type: object, properties: {symbols: {type: array, items: {type: string}}}}
        default: *xhError
  /profile/symbol:
    get:
      operationId: getSymbol
      tags: [Call graphs]
      summary: A function's cost, callers and callees
      parameters:
        - *aggregate
        - *tz
        - {name: symbol, in: query, required: true, schema: {type: string}}
        - *raw
      responses:
        "200":
          description: Callers and callees are by name.
          content:
            application/json:
              schema:
                type: object
                properties:
                  inclusive: &stat {$ref: "#/components/schemas/XhRenderValueStat"}
                  exclusive: *stat
                  callers: {type: object, additionalProperties: *stat}
                  callees: {type: object, additionalProperties: *stat}
        default: *xhError
  /top-traces:
    get:
      operationId: getTopTraces
      tags: [Call graphs]
      summary: The costliest call paths, as estimated from the edges
      parameters:
        - *aggregate
        - *tz
        - *rootSymbol
        - {name: resource, in: query, schema: {$ref: "#/components/schemas/Resource"}}
        - {name: limit, in: query, schema: {type: integer, minimum: 0, default: 20}}
        - *raw
      responses:
        "200":
          description: Costliest first.
          content:
            application/json:
              schema:
                type: array
                items:
                  type: object
                  properties:
                    hash: {type: string}
                    symbol: {type: string}
                    trace: {type: array, items: {type: string}}
                    stat: *stat
        default: *xhError
  /api/callgraphs:
    get:
      operationId: listCallGraphs
      tags: [Call graphs]
      summary: Recent aggregates and profiles, as numbers
      parameters:
        - {name: id, in: query, description: Only the one with this id., schema: {type: string}}
      responses:
        "200":
          description: Newest first.
          content:
            application/json:
              schema:
                type: object
                properties:
                  aggregates: &listings
                    type: array
                    items: {$ref: "#/components/schemas/CallGraphListing"}
                  profiles: *listings
        default: *error
  /api/callgraphs/uploads:
    get:
      operationId: findUploads
      tags: [Call graphs]
      summary: The last 100 uploads that match
      parameters:
        - name: match
          in: query
          description: Text in the id, the name, or a label as `key=value`.
          schema: {type: string}
      responses:
        "200":
          description: Newest first.
          content: {application/json: {schema: {type: object, properties: {uploads: *listings}}}}
        default: *error
    post:
      operationId: changeUpload
      tags: [Call graphs]
      summary: Rename or relabel an upload
      parameters:
        - &upload {name: id, in: query, required: true, schema: {type: string}}
        - {name: name, in: query, description: Replaces the file's name., schema: {type: string}}
        - name: labels
          in: query
          description: A JSON object, which replaces all labels.
          schema: {type: string}
      responses: &changed
        "204": {description: Every sum shows the change.}
        default: *error
    delete:
      operationId: deleteUpload
      tags: [Call graphs]
      summary: Delete an upload, or an aggregate of uploads
      parameters: [*upload]
      responses: *changed
  /api/callgraphs/collect:
    get:
      operationId: getCallGraphOrder
      tags: [Call graphs]
      summary: The collect request for call graphs of the next requests
      responses: &order
        "200":
          description: The collect request. It stays `armed` until its last graph is stored.
          content:
            application/json:
              schema:
                type: object
                properties:
                  state: {type: string, enum: [idle, armed, done, cancelled, expired]}
                  url: {type: string}
                  endpoint: {type: string}
                  count: {type: integer}
                  remaining: {type: integer, description: Requests still to be chosen.}
                  collected: {type: integer}
                  failed: {type: integer}
                  unmatched: {type: integer, description: PHP requests that did not match.}
                  labels:
                    type: object
                    nullable: true
                    description: They select this collect request's graphs.
                    additionalProperties: {type: string}
                  replaced:
                    type: object
                    description: The unfinished one that a POST replaced, if there was one.
                    properties:
                      url: {type: string}
                      endpoint: {type: string}
                      remaining: {type: integer}
                  expires: {type: integer, nullable: true, description: Unix seconds.}
                  share: {type: number, description: "`XProfCallGraph`, in percent."}
                  message: {type: string, nullable: true, description: Why no graph can come.}
        default: *error
    post:
      operationId: orderCallGraphs
      tags: [Call graphs]
      summary: Measure the next requests that match, in place of any earlier collect request
      description: Gives 400 if nothing could match, and 409 if PHP cannot make call graphs.
      parameters:
        - {name: count, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 1}}
        - name: url
          in: query
          description: Text that the path and query must contain.
          schema: {type: string, maxLength: 255}
        - name: endpoint
          in: query
          description: The endpoint, as traces name it.
          schema: {type: string, maxLength: 255}
      responses: *order
    delete:
      operationId: cancelCallGraphOrder
      tags: [Call graphs]
      summary: Cancel the collect request
      responses: *order
  /api/callgraphs/labels:
    get:
      operationId: listCallGraphLabels
      tags: [Call graphs]
      summary: The labels in use
      responses:
        "200":
          description: One entry for each key and value.
          content:
            application/json:
              schema:
                type: object
                properties:
                  labels:
                    type: array
                    items: {type: object, properties: {key: {type: string}, value: {type: string}}}
        default: *error
  /api/callgraphs/functions:
    get:
      operationId: listFunctions
      tags: [Call graphs]
      summary: Functions by cost
      parameters:
        - *aggregate
        - *tz
        - *match
        - *hundred
        - name: sort
          in: query
          description: A metric, or `name`.
          schema: {type: string, default: wt}
        - &part
          name: part
          in: query
          schema: {type: string, enum: [exclusive, inclusive], default: exclusive}
        - {name: reverse, in: query, description: The opposite order., schema: {type: boolean}}
      responses:
        "200":
          description: >
            `recorded` has the number of profiles that recorded each metric; divide by it for a
            mean. `matched` counts the functions before `limit` applies.
          content:
            application/json:
              schema:
                type: object
                properties:
                  total: &cost {$ref: "#/components/schemas/Cost"}
                  recorded: *cost
                  peak_memory: {type: integer, nullable: true}
                  edges: {type: integer}
                  symbols: {type: integer}
                  matched: {type: integer}
                  functions: &functions
                    type: array
                    items:
                      type: object
                      properties: {name: {type: string}, inclusive: *cost, exclusive: *cost}
        default: *error
  /api/callgraphs/graph:
    get:
      operationId: getCallGraph
      tags: [Call graphs]
      summary: The graph of /profile.dot, as data
      parameters: *drawing
      responses:
        "200":
          description: Links give nodes by index. One without a cost passes through hidden calls.
          content:
            application/json:
              schema:
                type: object
                properties:
                  resource: {$ref: "#/components/schemas/Resource"}
                  reachable: {type: integer}
                  nodes: *functions
                  links:
                    type: array
                    items:
                      type: object
                      properties:
                        from: {type: integer}
                        to: {type: integer}
                        cost: {type: object, nullable: true, additionalProperties: {type: integer}}
        default: *error
  /api/callgraphs/compare:
    get:
      operationId: compareCallGraphs
      tags: [Call graphs]
      summary: What changed per request between two selections
      parameters:
        - *aggregate
        - *tz
        - name: base
          in: query
          content: {application/json: {schema: {$ref: "#/components/schemas/XhAddress"}}}
        - {name: metric, in: query, description: As in Cost., schema: {type: string, default: wt}}
        - *part
        - *match
        - *hundred
      responses:
        "200":
          description: The largest change first.
          content: {application/json: {schema: {$ref: "#/components/schemas/CallGraphComparison"}}}
        default: *error
  /api/callgraphs/xhprof:
    get:
      operationId: exportCallGraph
      tags: [Call graphs]
      summary: A selection as one XHProf file
      parameters: [*aggregate, *tz]
      responses:
        "200":
          description: An attachment.
          content: {application/json: {schema: {$ref: "#/components/schemas/XhEdges"}}}
        default: *error

components:
  securitySchemes:
    basic: {type: http, scheme: basic, description: If the Location requires it.}

  parameters:
    mod:
      name: mod
      in: query
      required: true
      description: "A class, `php:` for a function, or `hook:MODULE`; as /api/mon_get_all gives it."
      schema: {type: string}
    fun: {name: fun, in: query, required: true, schema: {type: string}}
    arity:
      name: arity
      in: query
      required: true
      description: A number of arguments, or `_` for any.
      schema: {type: string}
    query:
      name: query
      in: query
      required: true
      description: A monitor's query, such as `wpdb::query`.
      schema: {type: string}
    origin:
      name: origin
      in: query
      description: The default is `http`, or `all` if the filter uses the key `origin`.
      schema: {type: string, enum: [http, job, all]}
    filter:
      name: filter
      in: query
      description: An expression, such as `http.status >= 500 AND duration > 1`.
      schema: {type: string}
    after:
      name: after
      in: query
      description: "Inclusive: `30 minutes ago`, `yesterday 14:00`, ISO 8601 or Unix time."
      schema: {type: string}
    before: {name: before, in: query, description: Exclusive., schema: {type: string}}
    vhost: {name: vhost, in: query, description: Only this site's traces., schema: {type: string}}
    tz:
      name: tz
      in: query
      description: The zone in which times are read, such as `Europe/Paris` or `+02:00`.
      schema: {type: string, default: UTC}
    time_limit:
      name: time_limit
      in: query
      description: A shorter time limit, such as `500ms`.
      schema: {type: string, default: 5s}
    output:
      name: output
      in: query
      schema: {type: string, enum: [html, tree, summary, traces, flat, collapsed, jfr, pprof, json]}
    jstackdepth:
      name: jstackdepth
      in: query
      description: Keep this many innermost frames of each stack.
      schema: {type: integer, minimum: 1}
    simple: {name: simple, in: query, description: Drop PHP namespaces., schema: {type: boolean}}
    reverse: {name: reverse, in: query, description: Merge from the leaf., schema: {type: boolean}}
    total:
      name: total
      in: query
      description: End collapsed lines with values instead of numbers of samples.
      schema: {type: boolean}
    width:
      name: width
      in: query
      description: Of the graph, in pixels.
      schema: {type: integer, minimum: 1, maximum: 16000}
    height:
      name: height
      in: query
      description: Of a frame, in pixels.
      schema: {type: integer, minimum: 4, maximum: 200, default: 16}
    minwidth:
      name: minwidth
      in: query
      description: Leave out frames narrower than this many pixels.
      schema: {type: number, minimum: 0, maximum: 16000}
    download: {name: download, in: query, description: As an attachment., schema: {type: boolean}}
    aggregate:
      name: aggregate
      in: query
      description: |
        Which profiles to merge: those of an id, or those with some labels in an interval. It can
        also be given field by field, as in `aggregate[labels][app]=shop`. `start` and `end` may
        be times in words, such as `2 hours ago`.
      content: {application/json: {schema: {$ref: "#/components/schemas/XhAddress"}}}
    raw:
      name: raw
      in: query
      description: Exact integers, still as strings, instead of rounded figures with units.
      schema: {type: boolean}

  requestBodies:
    Files:
      required: true
      description: XHProf data as JSON, JSON lines or PHP's serialize(), compressed or not.
      content:
        multipart/form-data:
          schema:
            type: object
            properties:
              profile: &binary {type: string, format: binary}
              profiles: {type: array, items: *binary}
              sample: {type: integer}
        application/octet-stream: {schema: *binary}

  responses:
    Error:
      description: A refusal or a failure.
      content:
        application/json:
          schema:
            type: object
            required: [message]
            properties:
              message: {type: string}
              parameter: {type: string, description: Which one is wrong.}
              column: {type: integer, description: "Where, from 1."}
              start: {type: integer, description: "When a missing trace began, by its id."}
    AggregatorError:
      description: A refusal or a failure. A refusal of access has only `message`.
      content:
        application/json:
          schema:
            type: object
            properties:
              status: {type: string, example: INVALID_ARGUMENT}
              error: {type: string}
              message: {type: string}
              context:
                type: object
                properties: {file: {type: string, nullable: true}, offset: {type: integer}}
    Profile:
      description: A stack profile, in the format that `output` names.
      content:
        text/html: {schema: {type: string}}
        text/plain: {schema: {type: string}}
        application/octet-stream: {schema: *binary}
        application/json: {schema: {$ref: "#/components/schemas/Profile"}}

  schemas:
    Health:
      type: object
      description: A section with XProfSites gives only the required fields.
      required: [version, problems, sites, source_links]
      properties:
        version: {type: string}
        sites:
          type: array
          nullable: true
          description: The names in XProfSites, or null if this section serves the whole server.
          items: {type: string}
        problems: {type: array, items: {type: string}}
        source_links:
          type: array
          description: This section's XProfSourceLink lines.
          items: {type: object, properties: {template: {type: string}, root: {type: string}}}
        server:
          type: object
          properties:
            host: {type: string}
            mpm: {type: string}
            pid: {type: integer}
            started: {type: integer}
        collector:
          type: object
          properties:
            running: {type: boolean}
            watched: {type: number, nullable: true, description: Its last look for incidents.}
            stalled: {type: boolean, description: "Held up for over 10 s, as by a disk that hangs."}
            pid: {type: integer, nullable: true}
            restarts: {type: integer}
        probes:
          type: array
          items:
            type: object
            properties:
              sapi: {type: string}
              php_version: {type: string}
              version: {type: string}
              monitors: {type: string, enum: [patch, observer, none]}
              message: {type: string, nullable: true}
              last_seen: {type: integer}
        session:
          type: object
          nullable: true
          description: The running /prof session.
          properties: {event: {type: string}, processes: {type: integer}, samples: {type: integer}}
        store:
          type: object
          properties:
            backend: {type: string}
            bytes: {type: integer, format: int64}
            max_bytes: {type: integer, format: int64}
            max_age: {type: integer, description: Seconds.}
            reach:
              type: object
              nullable: true
              description: >
                How far back each class of traces reaches, in Unix seconds. Null with OpenSearch,
                which keeps all classes alike, and while the store cannot be read.
              properties:
                client_errors: &reach
                  type: object
                  properties:
                    oldest: {type: number, nullable: true, description: Null if there is no trace.}
                    thinned_until:
                      type: number
                      nullable: true
                      description: Every later trace is still stored. Null if none was thinned.
                routine: *reach
                slow_or_failed: *reach
            gaps:
              type: array
              description: The last 20 times at which this server lost traces, newest first.
              items:
                type: object
                properties:
                  start: {type: number}
                  end: {type: number}
                  dropped: {type: integer, description: Traces lost to a full buffer.}
                  unstored: {type: integer, description: Traces that could not be written.}
        callgraphs:
          type: object
          properties:
            bytes: {type: integer}
            aggregates: {type: integer}
            rollups_due: {type: integer}
        dropped: {type: object, additionalProperties: {type: integer}}

    Monitor:
      type: object
      required: [mfa, query, graph_type]
      properties:
        mfa:
          type: array
          description: "`mod`, `fun` and `arity`."
          items: {oneOf: [{type: string}, {type: integer}]}
          minItems: 3
          maxItems: 3
        query: {type: string}
        graph_type: {type: string, enum: [percentiles, grid]}
        instance: {type: string, description: Changes when the monitor's history begins anew.}
        state: {type: string, enum: [active, waiting, untimed]}
        message: {type: string, nullable: true, description: Why calls are not timed.}
    Second:
      type: object
      description: Durations are in microseconds. A grid monitor has a count for each label instead.
      required: [time]
      additionalProperties: {type: integer}
      properties:
        time: {type: integer}
        paused:
          type: boolean
          description: Present if monitors were paused in this second. For a grid, with `buckets`.
        count: {type: integer}
        min: {type: number}
        mean: {type: number}
        median: {type: number}
        max: {type: number}
        stddev: {type: number}
        p25: {type: number}
        p50: {type: number}
        p75: {type: number}
        p90: {type: number}
        p99: {type: number}
        p9999999: {type: number}
        memsize: {type: integer}
        total_count: {type: integer, description: "With retmatch: calls, matching or not."}
        match_rate: {type: number, description: "With retmatch: a percentage."}
        buckets:
          type: array
          description: Pairs of an upper bound and a count.
          items: {type: array, items: {type: number}, minItems: 2, maxItems: 2}
    Capture:
      type: object
      properties:
        capture_id: {type: integer}
        threshold: {type: number}
        limit: {type: integer}
        has_more: {type: boolean, description: Whether capturing goes on.}
        items:
          type: array
          items:
            type: object
            properties:
              id: {type: integer}
              pid: {type: string}
              call_time: {type: integer, description: Microseconds.}
              args: {type: string}
              res: {type: string}
              time: {type: number}
              trace_id: {type: string, nullable: true}

    Range:
      type: object
      description: The window, as it was understood. Null is no bound.
      properties: {after: {type: number, nullable: true}, before: {type: number, nullable: true}}
    TraceSummary:
      type: object
      required: [id, start, duration_ms, method, url, status, clientip, partial]
      properties:
        id: {type: string}
        start: {type: number}
        duration_ms: {type: number}
        method: {type: string}
        url: {type: string}
        status: {type: integer}
        clientip: {type: string}
        partial: {type: boolean, description: Its worker died.}
        host: {type: string, description: The machine.}
        vhost: {type: string}
        endpoint: {type: string}
        db_count: {type: integer}
        db_ms: {type: number}
        remote_count: {type: integer}
        remote_ms: {type: number}
        wait_ms: {type: number}
        cache_ms: {type: number}
        cpu_ms: {type: number, nullable: true, description: Null if PHP was killed.}
        memory: {type: integer, format: int64, nullable: true, description: PHP's peak; null if PHP was killed.}
        error_count: {type: integer, description: Without silenced errors.}
        fatal: {type: boolean}
        finding_kinds: &strings {type: array, items: {type: string}}
        origin: {type: string, enum: [http, job, other]}
        weight: {type: integer, format: int64, description: How many requests this trace stands for.}
        stream: {type: boolean, description: The response is an event stream.}
        exit_code: &exit_code
          type: integer
          nullable: true
          description: A command's, or 1 for a job that failed. Null for a request, and if killed.
        killed: {type: boolean, description: The process of a job or a command died.}
        user_id: {type: string, description: The application's logged-in user; empty if unknown.}
    Trace:
      allOf:
        - {$ref: "#/components/schemas/TraceSummary"}
        - type: object
          required: [request, response, phases, queries, remote, errors, findings]
          properties:
            response_ms: {type: number}
            protocol: {type: string}
            user: {type: string}
            useragent: {type: string}
            traceparent:
              type: string
              nullable: true
              description: The trace id of the W3C header that came with the request, or went out.
            parent_id: {type: string, nullable: true, description: The parent id of one that came.}
            pid: {type: integer}
            command: {type: string, nullable: true, description: The command line.}
            job_problem:
              type: string
              nullable: true
              description: Why the jobs in this trace have no traces of their own.
            memory_growth: &memory_growth
              type: integer
              format: int64
              nullable: true
              description: Bytes by which the worker's heap has grown since its previous job ended.
            bytes_in: {type: integer, format: int64}
            bytes_out: {type: integer, format: int64}
            labels: &texts {type: object, additionalProperties: {type: string}}
            annotations: {type: object, additionalProperties: true}
            php:
              type: object
              nullable: true
              properties:
                sapi: {type: string}
                version: {type: string}
                script: {type: string}
                opcache: {type: string, enum: [unknown, "on", "off", full]}
                cpu_user_ms: {type: number, nullable: true}
                cpu_system_ms: {type: number, nullable: true}
                memory_limit: {type: integer, format: int64}
                sample_interval_ms: {type: number}
                samples: {type: integer}
                sampling_problem: {type: string}
            layers: &layers {$ref: "#/components/schemas/Layers"}
            request:
              type: object
              properties: {get: *texts, post: *texts, cookie: *texts, server: *texts}
            response:
              type: object
              description: The values of a repeated header are joined by newlines.
              properties: {status: {type: integer}, headers: *texts}
            phases:
              type: array
              items:
                type: object
                properties:
                  name: {type: string}
                  start_ms: {type: number}
                  duration_ms: {type: number}
            queries: {type: array, items: {$ref: "#/components/schemas/Query"}}
            remote: {type: array, items: {$ref: "#/components/schemas/RemoteCall"}}
            errors: {type: array, items: {$ref: "#/components/schemas/PhpError"}}
            summed:
              type: array
              description: Calls past a list's limit, added up where they are alike and have one stack.
              items:
                type: object
                properties:
                  list: {type: string, enum: [queries, remote, spans, calls]}
                  count: {type: integer}
                  errors: {type: integer}
                  call:
                    type: object
                    additionalProperties: true
                    description: The first of them, as its list would show it, with the duration of all.
            spans: {type: array, items: {$ref: "#/components/schemas/Span"}}
            calls: {type: array, items: {$ref: "#/components/schemas/Call"}}
            findings: &findings {type: array, items: {$ref: "#/components/schemas/Finding"}}
            components: &components {type: array, items: {$ref: "#/components/schemas/Component"}}
            hooks: &hooks {type: array, items: {$ref: "#/components/schemas/Hook"}}
            cut:
              type: array
              description: What was left out for its size.
              items: {type: object, properties: {what: {type: string}, count: {type: integer}}}
    Layers:
      type: object
      description: They add up to the duration.
      properties:
        php_ms: {type: number}
        db_ms: {type: number}
        remote_ms: {type: number}
        wait_ms: {type: number}
        cache_ms: {type: number}
        httpd_ms: {type: number}
    Cause:
      type: object
      description: The code that caused something.
      properties:
        function: {type: string}
        file: {type: string}
        line: {type: integer}
        component: {type: string}
    Event:
      allOf:
        - &cause {$ref: "#/components/schemas/Cause"}
        - type: object
          properties:
            start_ms: {type: number}
            stack: {type: array, items: {type: string}, description: Outermost first.}
            frames:
              type: array
              description: A file and a line for each name in `stack`.
              items: {type: array, items: {oneOf: [{type: string}, {type: integer}]}}
    Query:
      allOf:
        - &event {$ref: "#/components/schemas/Event"}
        - type: object
          properties:
            sql: {type: string}
            fingerprint: {type: string}
            driver: {type: string}
            prepared: {type: boolean}
            duration_ms: {type: number}
            error: {type: string, nullable: true}
            unfinished: {type: boolean}
    RemoteCall:
      allOf:
        - *event
        - type: object
          properties:
            method: {type: string}
            url: {type: string}
            status: {type: integer}
            span_id: {type: string, nullable: true, description: In the traceparent that we added.}
            aws: {type: object, properties: {service: {type: string}, operation: {type: string}}}
            duration_ms: {type: number}
            error: {type: string, nullable: true}
            unfinished: {type: boolean}
    PhpError:
      allOf:
        - *event
        - type: object
          properties:
            type: {type: string, example: E_WARNING}
            message: {type: string}
            count: {type: integer}
            silenced: {type: boolean}
            class: {type: string, description: An exception's; otherwise empty.}
            handled: {type: boolean, description: "The application caught it, and the request failed."}
            fatal: {type: boolean}
    Span:
      allOf:
        - *event
        - type: object
          properties:
            kind: {type: string, enum: [custom, sleep, session-lock, lock]}
            name: {type: string}
            duration_ms: {type: number}
            unfinished: {type: boolean}
    Call:
      description: A call that is no query, remote call or span.
      allOf:
        - *event
        - type: object
          properties:
            kind:
              type: string
              enum: [cache, mail, program, socket, other]
              description: "`other` if only a later release knows it."
            system: {type: string, example: redis}
            operation: {type: string, example: GET}
            subject: {type: string, description: "A key's pattern, a server or a program."}
            detail: {type: string, description: The Redis server.}
            status: {type: integer, description: "SMTP's reply code, or a program's exit status."}
            hits: &hits {type: integer, description: Keys that a cache had.}
            misses: &misses {type: integer, description: Keys that it lacked.}
            duration_ms: {type: number}
            error: {type: string, nullable: true}
            unfinished: {type: boolean}
    Group:
      type: object
      properties:
        count: {type: integer, description: Of occurrences.}
        errors: {type: integer}
        time_ms: {type: number}
        filter: {type: string, description: Selects the traces behind these figures.}
        traces: {type: integer, description: In the overview only.}
        example: {type: string, description: "In the overview only: its costliest trace."}
    Finding:
      allOf:
        - &group {$ref: "#/components/schemas/Group"}
        - *cause
        - type: object
          properties:
            id: {type: string, description: The same wherever the finding recurs.}
            kind: {type: string, example: n-plus-one}
            message: {type: string}
            subject: {type: string}
            cost_ms: {type: number}
    Hook:
      description: >-
        One callback of a hook or event, or a template. Its time is sampled, and includes the hooks
        and templates inside it. Its `count` is of stacks, not of calls.
      allOf:
        - *group
        - *cause
        - type: object
          properties:
            kind: {type: string, enum: [hook, template]}
            name: {type: string}
    Component:
      allOf:
        - *group
        - type: object
          properties:
            name: {type: string}
            kind: {type: string, example: plugin}
            queries: {type: integer}
            db_ms: {type: number}
            remote_ms: {type: number}
            wait_ms: {type: number}
            cache_ms: {type: number}
    Stats:
      allOf:
        - *layers
        - type: object
          properties:
            count: {type: integer}
            errors: {type: integer, description: "Status 5xx, a fatal error, or a job that failed."}
            streams: {type: integer, description: Event streams. They are in no time or percentile.}
            total_ms: {type: number}
            mean_ms: {type: number}
            p50_ms: {type: number}
            p95_ms: {type: number}
            p99_ms: {type: number}
            max_ms: {type: number}
            max_memory: {type: integer, format: int64, nullable: true, description: PHP's highest peak.}
            filter: {type: string}
            errors_filter: {type: string}
    Endpoint:
      allOf:
        - {$ref: "#/components/schemas/Stats"}
        - {type: object, properties: {endpoint: {type: string}, example: {type: string}}}
    Job:
      type: object
      properties:
        endpoint: {type: string}
        filter: {type: string}
        last: {$ref: "#/components/schemas/TraceSummary"}
        runs:
          type: array
          description: The latest 30, newest first.
          items:
            type: object
            properties:
              id: {type: string}
              start: {type: number}
              duration_ms: {type: number}
              failed: {type: boolean}
        memory: {type: integer, format: int64, nullable: true, description: The highest peak.}
        memory_growth:
          type: integer
          format: int64
          nullable: true
          description: Bytes that a run adds to its worker's heap, on average.
        finding_kinds: {type: array, items: {type: string}}
    Worker:
      type: object
      properties:
        host: {type: string}
        pid: {type: integer}
        last_job: {type: string}
        heap:
          type: array
          description: Each point is the time when a job ended and the bytes then in use. Oldest first.
          items: {type: array, items: {type: number}}
    Overview:
      type: object
      properties:
        range: *range
        sampled: *sampled
        incomplete: *lacking
        totals: {$ref: "#/components/schemas/Stats"}
        series:
          type: object
          description: By column. A step without requests has null percentiles.
          properties:
            step: {type: integer, description: Seconds.}
            time: &integers {type: array, items: {type: integer}}
            count: *integers
            errors: *integers
            p50_ms: &percentiles {type: array, items: {type: number, nullable: true}}
            p95_ms: *percentiles
            p99_ms: *percentiles
        endpoints: *endpoints
        findings: *findings
        components: *components
        hooks: *hooks
        statements:
          type: array
          items:
            allOf: [*group, *cause, {type: object, properties: {fingerprint: {type: string}}}]
        remote_hosts:
          type: array
          items: {allOf: [*group, *cause, {type: object, properties: {host: {type: string}}}]}
        calls:
          type: array
          items:
            allOf:
              - *group
              - *cause
              - type: object
                properties: {kind: {type: string}, name: {type: string}, hits: *hits, misses: *misses}
        errors:
          type: array
          items:
            allOf:
              - *group
              - *cause
              - type: object
                properties:
                  type: {type: string}
                  message: {type: string}
                  fingerprint: {type: string, description: The message without its values.}
    Inflight:
      type: object
      required: [id, url, pid, elapsed_ms, stack]
      properties:
        id: {type: string}
        method: {type: string}
        url: {type: string}
        clientip: {type: string}
        vhost: {type: string}
        pid: {type: integer}
        elapsed_ms: {type: number}
        phase: {type: string}
        activity:
          type: object
          nullable: true
          description: The query, call, sleep or lock that it is in.
          properties:
            kind: {type: string}
            detail: {type: string}
            group: {type: string, nullable: true, description: The same without its values.}
            elapsed_ms: {type: number}
        endpoint: {type: string, description: As far as it is known yet.}
        stack: *strings
        frames:
          type: array
          description: The file and line of each frame of `stack`.
          items: {type: array, items: {}}
        cause: {$ref: "#/components/schemas/Blame"}
        origin: {type: string, enum: [http, job, other]}
        db_count: {type: integer, description: So far.}
        remote_count: {type: integer, description: So far.}
        stack_age_ms:
          type: number
          nullable: true
          description: How long ago PHP was last seen at this stack.
        file: {type: string, nullable: true}
        line: {type: integer, nullable: true}

    Unit: {type: string, enum: [ns, bytes, events]}
    Blame:
      type: object
      nullable: true
      description: The code that is to blame, if any stands out.
      properties:
        function: {type: string}
        file: {type: string}
        line: {type: integer}
        component: {type: string}
    Comparison:
      type: object
      description: The parameters with which /api/flamegraph compares the two periods.
      properties:
        filter: {type: string}
        origin: {type: string}
        after: {type: number}
        before: {type: number}
        base_after: {type: number}
        base_before: {type: number}
    Deploy:
      type: object
      required: [id, time, name, source, vhost]
      properties:
        id: {type: string}
        time: {type: number}
        name: {type: string}
        source: {type: string, enum: [directory, label, wordpress, php, api]}
        vhost: {type: string, nullable: true}
        host: {type: string, description: The server that noticed it.}
        description: {type: string}
        verdict:
          type: string
          nullable: true
          enum: [worse, better, unchanged, too-little-traffic, null]
          description: In a list it is the collector's latest, and null at first.
        message: {type: string, nullable: true}
        is_final: {type: boolean, description: More time will not change the verdict.}
    Change:
      type: object
      required: [kind, endpoint, before, after, cause]
      properties:
        kind:
          type: string
          enum: [failing, slower, new-error, new-finding, recovered, faster, vanished-error,
                 vanished-finding]
        endpoint: {type: string}
        vhost: {type: string, nullable: true}
        before: &figure
          type: number
          nullable: true
          description: |
            Median milliseconds for a change in time, a share for failures, and requests for an
            error or a finding. A missed job has its period, and the time since it ran.
        after: *figure
        cause: {$ref: "#/components/schemas/Blame"}
        message: {type: string}
        example: {type: string, nullable: true}
        comparison: {$ref: "#/components/schemas/Comparison"}
    Incident:
      type: object
      required: [id, kind, endpoint, vhost, start, end, message, cause, example, deploy]
      properties:
        id: {type: string}
        kind: {type: string, enum: [slower, failing, new-error, saturated, job-missed]}
        endpoint: {type: string, nullable: true}
        endpoints: {type: array, items: {type: string}, description: The first 20 that it hit.}
        endpoint_count: {type: integer}
        vhost: {type: string, nullable: true}
        host: {type: string, description: The server that noticed it.}
        start: {type: number}
        end: {type: number, nullable: true}
        accepted: {type: boolean, description: It ended by lasting a day.}
        muted: {type: boolean}
        message: {type: string}
        cause: {$ref: "#/components/schemas/Blame"}
        example: {type: string, nullable: true}
        examples: *strings
        deploy: {type: string, nullable: true}
        before: *figure
        after: *figure
        comparison: {$ref: "#/components/schemas/Comparison"}
    Workers:
      type: object
      nullable: true
      description: What a saturated server was doing.
      properties:
        limit: {type: integer, description: httpd's workers.}
        idle_connections: {type: integer, description: Those that only held a connection.}
        queued: {type: integer, description: Requests that waited for PHP-FPM.}
        waits:
          type: array
          items:
            type: object
            properties:
              count: {type: integer}
              phase: {type: string}
              activity: {type: string, nullable: true}
              subject: {type: string, nullable: true}
              cause: {$ref: "#/components/schemas/Blame"}
        requests:
          type: array
          description: Those that held a lock, and then the oldest.
          items:
            type: object
            properties:
              id: {type: string}
              endpoint: {type: string}
              vhost: {type: string, nullable: true}
              elapsed_ms: {type: number}
              phase: {type: string}
              activity: {type: string, nullable: true}
              subject: {type: string, nullable: true}
              cause: {$ref: "#/components/schemas/Blame"}
              holds_lock: {type: boolean}

    ProfEvent:
      type: object
      properties:
        name: {type: string}
        unit: {$ref: "#/components/schemas/Unit"}
        interval: {type: integer, description: The default.}
        unavailable: {type: string, nullable: true, description: Why it cannot be counted here.}
    ProfResults:
      type: object
      required: [running, results]
      properties:
        running:
          type: object
          nullable: true
          properties:
            name: {type: string}
            url: {type: string}
            event: {type: string}
            start: {type: number}
            duration_ms: {type: number}
            remaining_ms: {type: integer}
        results:
          type: array
          items:
            type: object
            properties:
              name: {type: string}
              url: {type: string}
              event: {type: string}
              start: {type: number}
              duration_ms: {type: number}
              samples: {type: integer}
              dropped: {type: integer}
              bytes: {type: integer, description: On disk.}
              error: {type: string, nullable: true, description: Why it has no profile.}
    Profile:
      type: object
      required: [version, unit, frames, nodes]
      properties:
        version: {type: integer, enum: [1]}
        title: {type: string}
        event: {type: string}
        unit: {$ref: "#/components/schemas/Unit"}
        interval: &long {type: integer, format: int64}
        start: {type: number}
        duration_ns: *long
        samples: *long
        value: *long
        dropped: *long
        requests: {type: integer, description: How many were merged; 0 for /prof.}
        notes:
          type: array
          items: {type: object, properties: {text: {type: string}, samples: *long}}
        frames:
          type: array
          items:
            type: object
            properties:
              name: {type: string}
              kind: {type: string, enum: [php, builtin, native, kernel, thread, marker]}
              file: {type: string, description: "A source file or a library, or empty."}
              line: {type: integer, description: 0 if unknown.}
        nodes:
          type: object
          description: |
            The tree of stacks, by column. Node 0 is the root, and parents come before children.
            `samples` and `value` are those that ended at the node.
          properties:
            parent: &column {type: array, items: *long}
            frame: *column
            samples: *column
            value: *column
        base:
          type: object
          nullable: true
          description: A comparison's baseline, unscaled. `node_value` is a column of `nodes`.
          properties: {requests: *long, samples: *long, value: *long, node_value: *column}
        timeline:
          type: object
          nullable: true
          description: One request's samples in order. Each covers `value` ns from `offset_ns`.
          properties: {offset_ns: *column, node: *column, samples: *column, value: *column}

    Labels: {type: object, additionalProperties: {type: string}}
    Resource: {type: string, enum: [wt, cpu, io], default: wt}
    Cost:
      type: object
      description: |
        The metrics that were recorded, of `ct` (calls); `wt`, `cpu` and `io` (microseconds); `mu`,
        `pmu` and `mem.aa` (bytes); `mem.na` and `mem.nf` (allocations and frees); `as` (profiles).
      additionalProperties: *long
    XhEdges:
      type: object
      description: By `caller==>callee`, and `main()` for the root.
      additionalProperties: *cost
    XhAddress:
      type: object
      properties:
        id: {type: string}
        labels: {$ref: "#/components/schemas/Labels"}
        start: {type: number}
        end: {type: number}
    XhProfile:
      type: object
      required: [id, profile]
      properties:
        id: {type: string, description: Chosen by the client. A second use of it gets 409.}
        labels: {$ref: "#/components/schemas/Labels"}
        meta: {type: object, additionalProperties: true}
        profile: {$ref: "#/components/schemas/XhEdges"}
    XhProfileInfo:
      type: object
      properties:
        addr: {$ref: "#/components/schemas/XhAddress"}
        edges: {type: integer}
        profiles: {type: integer}
        wt: {type: string}
        cpu: {type: string}
        io: {type: string}
        peakMem: {type: string}
    XhRenderValueStat:
      type: object
      description: Figures such as `7.56ms`, `1.5K` and `35.79%`. What was not recorded is absent.
      properties:
        ct: {type: string}
        ctf: {type: string}
        wt: {type: string}
        wtf: {type: string}
        cpu: {type: string}
        cpuf: {type: string}
        io: {type: string}
        iof: {type: string}
        mu: {type: string}
        pmu: {type: string}
        ma: {type: string}
        mac: {type: string}
        mf: {type: string}
        as: {type: string}
    CallGraphListing:
      allOf:
        - {$ref: "#/components/schemas/XhAddress"}
        - type: object
          properties:
            profiles: {type: integer}
            edges: {type: integer}
            wt: *long
            cpu: {type: integer, format: int64, nullable: true}
            cpu_profiles: {type: integer, nullable: true, description: Those that recorded it.}
            peak_memory: {type: integer, format: int64, nullable: true}
            uploaded: {type: boolean}
            time: {type: integer, description: "This and the rest: of a single profile only."}
            file: {type: string, nullable: true}
            trace_id: {type: string, nullable: true}
    CallGraphComparison:
      type: object
      description: Every figure is a mean per request.
      properties:
        base: &side
          type: object
          properties: {profiles: {type: integer}, total: {type: number}, calls: {type: number}}
        current: *side
        matched: {type: integer}
        functions:
          type: array
          items:
            type: object
            properties:
              name: {type: string}
              change: {type: number}
              base: &mean
                type: object
                nullable: true
                properties:
                  inclusive: {type: number}
                  exclusive: {type: number}
                  calls: {type: number}
              current: *mean
