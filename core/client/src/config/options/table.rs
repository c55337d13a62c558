//! The one table of options. Flags, environment variables, type stubs and the reference page are
//! all made from it.

use std::path::PathBuf;
use std::time::Duration;

use steadycall_journal::Placeholders;
use steadycall_policy::Jitter;

use super::{Headers, Idempotency, JournalAt, Secret, define_options};
use crate::Files;

define_options! {
    /// The token, sent the way the profile says; or a function that gives it.
    api_key: Secret, Client;
    /// Extra request headers. A call's headers replace the client's of the same name.
    headers: Headers, Both;
    /// The service's dialect: a name, or the path of a `.toml` file. By default it is picked from
    /// the host name, else `generic`.
    profile: String, Client;
    /// The limit for each attempt, connection and body included.
    timeout: Duration, Both, 30;
    /// The limit for the whole call, waits included.
    deadline: Duration, Both, 300;
    /// The most attempts, the first included.
    max_attempts: u32, Both, 5;
    /// The first wait. Each later one doubles.
    base_delay: Duration, Both, 1;
    /// The cap on those waits. It does not cap a wait that the server states.
    max_delay: Duration, Both, 30;
    /// How waits are spread.
    jitter: Jitter, Both, "up";
    /// Whether the service recognises a repeated write: `header` if it honours the idempotency
    /// key, `none` if it does not, `auto` to follow the profile.
    idempotency: Idempotency, Both, "auto";
    /// How long the service remembers a key. By default the profile's figure, else one hour.
    key_lifetime: Duration, Both;
    /// How long a write in doubt may still be running. Only after this does "absent" from
    /// `reconcile` allow a resend.
    settle: Duration, Both, 30;
    /// The most calls in a period, such as `50/10s`, for all who share the state. By default the
    /// profile's, else whatever is learned from the service.
    rate: String, Client;
    /// Who shares one pace, breaker and retry budget: `machine`, `process`, `off`, or all who use
    /// the same `redis://` URL.
    shared_state: Secret, Client, "machine";
    /// Where writes with an `operation_id` are recorded: the absolute path of a SQLite file, or a
    /// `postgres://` or `mysql://` URL.
    journal: JournalAt, Client;
    /// Names the shop, where many share one endpoint. Its clients share one pace and one set of
    /// operation ids, whatever their tokens.
    account: String, Client;
    /// A PEM file of the certificate authorities or self-signed certificates to trust, in place
    /// of the system's.
    ca_file: PathBuf, Client;
    /// The URL of an HTTP or HTTPS proxy, in place of `HTTPS_PROXY` and its kin.
    proxy: Secret, Client;
    /// Allows credentials over plain http to a host other than loopback.
    allow_insecure_http: bool, Client, false;
    /// The largest reply, in bytes after decompression.
    max_response_bytes: u64, Both, 134217728;
    /// Names this write to the service. A protected write without one gets a random one.
    idempotency_key: String, Call;
    /// Selects one of the document's operations.
    operation_name: String, Call;
    /// Names this write in the journal. The same id again gives the stored result, or carries on.
    operation_id: String, Call;
    /// Files to upload, each under the path of its variable, such as `input.artwork`.
    files: Files, Call;
    /// The path of the connection in `data`, such as `shop.orders`. By default, the one field
    /// that takes `after`.
    connection: String, Pages;
    /// Resumes after this cursor.
    cursor: String, Pages;
    /// The most items of a batch, or writes of a drain, that are under way at once.
    concurrency: u32, Batch, 8;
    /// Writes of one group are delivered one at a time, in the order that they were enqueued.
    group: String, Enqueue;
    /// How your database driver marks parameters, for `journal.insert`.
    placeholders: Placeholders, Enqueue;
    /// How long a drain goes on starting writes. By default, until none is left.
    stop_after: Duration, Drain;
}
