export interface CoreClientOptions {
  // generated: client options
  /** The token, sent the way the profile says; or a function that gives it. */
  apiKey?: string | (() => string | Promise<string>) | null;
  /** Extra request headers. A call's headers replace the client's of the same name. */
  headers?: Record<string, string> | Iterable<[string, string]> | null;
  /** The service's dialect: a name, or the path of a `.toml` file. By default it is picked from the host name, else `generic`. */
  profile?: string | null;
  /** The limit for each attempt, connection and body included. */
  timeoutMs?: number | null;
  /** The limit for the whole call, waits included. */
  deadlineMs?: number | null;
  /** The most attempts, the first included. */
  maxAttempts?: number | null;
  /** The first wait. Each later one doubles. */
  baseDelayMs?: number | null;
  /** The cap on those waits. It does not cap a wait that the server states. */
  maxDelayMs?: number | null;
  /** How waits are spread. */
  jitter?: 'up' | 'centered' | 'full' | 'none' | null;
  /** Whether the service recognises a repeated write: `header` if it honours the idempotency key, `none` if it does not, `auto` to follow the profile. */
  idempotency?: 'auto' | 'header' | 'none' | null;
  /** How long the service remembers a key. By default the profile's figure, else one hour. */
  keyLifetimeMs?: number | null;
  /** How long a write in doubt may still be running. Only after this does "absent" from `reconcile` allow a resend. */
  settleMs?: number | null;
  /** The most calls in a period, such as `50/10s`, for all who share the state. By default the profile's, else whatever is learned from the service. */
  rate?: string | null;
  /** Who shares one pace, breaker and retry budget: `machine`, `process`, `off`, or all who use the same `redis://` URL. */
  sharedState?: string | null;
  /** Where writes with an `operation_id` are recorded: the absolute path of a SQLite file, or a `postgres://` or `mysql://` URL. */
  journal?: string | null;
  /** Names the shop, where many share one endpoint. Its clients share one pace and one set of operation ids, whatever their tokens. */
  account?: string | null;
  /** A PEM file of the certificate authorities or self-signed certificates to trust, in place of the system's. */
  caFile?: string | null;
  /** The URL of an HTTP or HTTPS proxy, in place of `HTTPS_PROXY` and its kin. */
  proxy?: string | null;
  /** Allows credentials over plain http to a host other than loopback. */
  allowInsecureHttp?: boolean | null;
  /** The largest reply, in bytes after decompression. */
  maxResponseBytes?: number | null;
  // generated: end
}

export interface CoreCallOptions {
  // generated: call options
  /** Extra request headers. A call's headers replace the client's of the same name. */
  headers?: Record<string, string> | Iterable<[string, string]> | null;
  /** The limit for each attempt, connection and body included. */
  timeoutMs?: number | null;
  /** The limit for the whole call, waits included. */
  deadlineMs?: number | null;
  /** The most attempts, the first included. */
  maxAttempts?: number | null;
  /** The first wait. Each later one doubles. */
  baseDelayMs?: number | null;
  /** The cap on those waits. It does not cap a wait that the server states. */
  maxDelayMs?: number | null;
  /** How waits are spread. */
  jitter?: 'up' | 'centered' | 'full' | 'none' | null;
  /** Whether the service recognises a repeated write: `header` if it honours the idempotency key, `none` if it does not, `auto` to follow the profile. */
  idempotency?: 'auto' | 'header' | 'none' | null;
  /** How long the service remembers a key. By default the profile's figure, else one hour. */
  keyLifetimeMs?: number | null;
  /** How long a write in doubt may still be running. Only after this does "absent" from `reconcile` allow a resend. */
  settleMs?: number | null;
  /** The largest reply, in bytes after decompression. */
  maxResponseBytes?: number | null;
  /** Names this write to the service. A protected write without one gets a random one. */
  idempotencyKey?: string | null;
  /** Selects one of the document's operations. */
  operationName?: string | null;
  /** Names this write in the journal. The same id again gives the stored result, or carries on. */
  operationId?: string | null;
  /** Files to upload, each under the path of its variable, such as `input.artwork`. */
  files?: Record<string, string | { path: string; name?: string; type?: string }> | null;
  // generated: end
}

export interface CoreBatchOptions {
  // generated: batch options
  /** Extra request headers. A call's headers replace the client's of the same name. */
  headers?: Record<string, string> | Iterable<[string, string]> | null;
  /** The limit for each attempt, connection and body included. */
  timeoutMs?: number | null;
  /** The limit for the whole call, waits included. */
  deadlineMs?: number | null;
  /** The most attempts, the first included. */
  maxAttempts?: number | null;
  /** The first wait. Each later one doubles. */
  baseDelayMs?: number | null;
  /** The cap on those waits. It does not cap a wait that the server states. */
  maxDelayMs?: number | null;
  /** How waits are spread. */
  jitter?: 'up' | 'centered' | 'full' | 'none' | null;
  /** Whether the service recognises a repeated write: `header` if it honours the idempotency key, `none` if it does not, `auto` to follow the profile. */
  idempotency?: 'auto' | 'header' | 'none' | null;
  /** How long the service remembers a key. By default the profile's figure, else one hour. */
  keyLifetimeMs?: number | null;
  /** How long a write in doubt may still be running. Only after this does "absent" from `reconcile` allow a resend. */
  settleMs?: number | null;
  /** The largest reply, in bytes after decompression. */
  maxResponseBytes?: number | null;
  /** The most items of a batch, or writes of a drain, that are under way at once. */
  concurrency?: number | null;
  // generated: end
}

export interface EnqueueOptions {
  // generated: enqueue options
  /** Extra request headers. A call's headers replace the client's of the same name. */
  headers?: Record<string, string> | Iterable<[string, string]> | null;
  /** Whether the service recognises a repeated write: `header` if it honours the idempotency key, `none` if it does not, `auto` to follow the profile. */
  idempotency?: 'auto' | 'header' | 'none' | null;
  /** How long the service remembers a key. By default the profile's figure, else one hour. */
  keyLifetimeMs?: number | null;
  /** Names this write to the service. A protected write without one gets a random one. */
  idempotencyKey?: string | null;
  /** Selects one of the document's operations. */
  operationName?: string | null;
  /** Names this write in the journal. The same id again gives the stored result, or carries on. */
  operationId?: string | null;
  /** Writes of one group are delivered one at a time, in the order that they were enqueued. */
  group?: string | null;
  /** How your database driver marks parameters, for `journal.insert`. */
  placeholders?: '?' | '$1' | '%s' | null;
  // generated: end
}

export interface CoreDrainOptions {
  // generated: drain options
  /** Extra request headers. A call's headers replace the client's of the same name. */
  headers?: Record<string, string> | Iterable<[string, string]> | null;
  /** The limit for each attempt, connection and body included. */
  timeoutMs?: number | null;
  /** The limit for the whole call, waits included. */
  deadlineMs?: number | null;
  /** The most attempts, the first included. */
  maxAttempts?: number | null;
  /** The first wait. Each later one doubles. */
  baseDelayMs?: number | null;
  /** The cap on those waits. It does not cap a wait that the server states. */
  maxDelayMs?: number | null;
  /** How waits are spread. */
  jitter?: 'up' | 'centered' | 'full' | 'none' | null;
  /** Whether the service recognises a repeated write: `header` if it honours the idempotency key, `none` if it does not, `auto` to follow the profile. */
  idempotency?: 'auto' | 'header' | 'none' | null;
  /** How long the service remembers a key. By default the profile's figure, else one hour. */
  keyLifetimeMs?: number | null;
  /** How long a write in doubt may still be running. Only after this does "absent" from `reconcile` allow a resend. */
  settleMs?: number | null;
  /** The largest reply, in bytes after decompression. */
  maxResponseBytes?: number | null;
  /** The most items of a batch, or writes of a drain, that are under way at once. */
  concurrency?: number | null;
  /** How long a drain goes on starting writes. By default, until none is left. */
  stopAfterMs?: number | null;
  // generated: end
}

export interface CorePagesOptions {
  // generated: pages options
  /** Extra request headers. A call's headers replace the client's of the same name. */
  headers?: Record<string, string> | Iterable<[string, string]> | null;
  /** The limit for each attempt, connection and body included. */
  timeoutMs?: number | null;
  /** The limit for the whole call, waits included. */
  deadlineMs?: number | null;
  /** The most attempts, the first included. */
  maxAttempts?: number | null;
  /** The first wait. Each later one doubles. */
  baseDelayMs?: number | null;
  /** The cap on those waits. It does not cap a wait that the server states. */
  maxDelayMs?: number | null;
  /** How waits are spread. */
  jitter?: 'up' | 'centered' | 'full' | 'none' | null;
  /** Whether the service recognises a repeated write: `header` if it honours the idempotency key, `none` if it does not, `auto` to follow the profile. */
  idempotency?: 'auto' | 'header' | 'none' | null;
  /** How long the service remembers a key. By default the profile's figure, else one hour. */
  keyLifetimeMs?: number | null;
  /** How long a write in doubt may still be running. Only after this does "absent" from `reconcile` allow a resend. */
  settleMs?: number | null;
  /** The largest reply, in bytes after decompression. */
  maxResponseBytes?: number | null;
  /** Selects one of the document's operations. */
  operationName?: string | null;
  /** The path of the connection in `data`, such as `shop.orders`. By default, the one field that takes `after`. */
  connection?: string | null;
  /** Resumes after this cursor. */
  cursor?: string | null;
  // generated: end
}
