//! A call's limits, from its own options, then its client's, then its profile.

use std::time::Duration;

use steadycall_policy::{Backoff, Jitter, Limits, Seconds};

use crate::config::settings::Settings;
use crate::{Error, Idempotency, Options};

/// For a service that honours keys but has not said for how long.
const ASSUMED_KEY_LIFETIME: Seconds = 3600.0;

impl Settings {
    /// How long the service remembers a key in the header, if it does.
    pub(crate) fn key_lifetime(&self, call: &Options) -> Option<Seconds> {
        let (client, writes) = (&self.options, &self.profile.writes);
        let honoured = match call.idempotency.or(client.idempotency) {
            Some(Idempotency::Header) => true,
            Some(Idempotency::None) => false,
            _ => writes.honours_key,
        };
        self.body_key_lifetime(call).filter(|_| honoured)
    }

    /// The same for a key in a directive or a variable.
    pub(crate) fn body_key_lifetime(&self, call: &Options) -> Option<Seconds> {
        let client = &self.options;
        let given = call.key_lifetime.or(client.key_lifetime).map(|life| life.as_secs_f64());
        let lifetime = given.or(self.profile.writes.key_lifetime).unwrap_or(ASSUMED_KEY_LIFETIME);
        (call.idempotency.or(client.idempotency) != Some(Idempotency::None)).then_some(lifetime)
    }

    /// Whether the service is known not to honour a key in the header.
    pub(crate) fn ignores_key_header(&self) -> bool {
        self.profile.writes.ignores_key && !self.profile.writes.honours_key
    }

    fn check_idempotency(&self, call: &Options) -> Result<(), Error> {
        let chosen = call.idempotency.or(self.options.idempotency);
        if chosen != Some(Idempotency::Header) || !self.ignores_key_header() {
            return Ok(());
        }
        let (profile, dialect) = (&self.profile, self.options.dialect);
        let directive = profile.writes.key_directive.as_ref().map(|directive| {
            format!(
                "use @{}({}:) on the mutations that support it, or ",
                directive.name, directive.argument
            )
        });
        Err(Error::input(format!(
            "{} cannot be used, because {} ignores the {} header and a resend could write twice; {}pass {}",
            dialect.header_idempotency(),
            profile.name,
            profile.writes.key_header,
            directive.unwrap_or_default(),
            dialect.spell("reconcile"),
        )))
    }

    pub(crate) fn limits(&self, call: &Options) -> Result<Limits, Error> {
        self.check_idempotency(call)?;
        let client = &self.options;
        let seconds =
            |call: Option<Duration>, client| call.or(client).unwrap_or_default().as_secs_f64();
        let limits = Limits {
            max_attempts: call.max_attempts.or(client.max_attempts).unwrap_or_default(),
            timeout: seconds(call.timeout, client.timeout),
            deadline: seconds(call.deadline, client.deadline),
            settle: seconds(call.settle, client.settle),
            backoff: Backoff {
                base_delay: seconds(call.base_delay, client.base_delay),
                max_delay: seconds(call.max_delay, client.max_delay),
                jitter: call.jitter.or(client.jitter).unwrap_or(Jitter::Up),
            },
        };
        let zeros = [
            ("max_attempts", limits.max_attempts == 0),
            ("timeout", limits.timeout == 0.0),
            ("deadline", limits.deadline == 0.0),
            (
                "max_response_bytes",
                call.max_response_bytes.or(client.max_response_bytes) == Some(0),
            ),
        ];
        match zeros.iter().find(|(_, is_zero)| *is_zero) {
            Some((name, _)) => {
                Err(Error::input(format!("{} must be above zero", client.dialect.spell(name))))
            }
            None => Ok(limits),
        }
    }
}

#[cfg(test)]
#[test]
fn the_simulator_runs_on_the_default_limits() {
    let settings = Settings::new("http://localhost", Options::new()).unwrap();
    assert_eq!(settings.limits(&Options::new()).unwrap(), Limits::DEFAULT);
}
