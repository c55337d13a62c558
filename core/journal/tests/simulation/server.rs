//! A service that counts how often it has applied the write.

use rand::RngExt;
use rand::rngs::SmallRng;
use steadycall_journal::Text;
use steadycall_policy::{Class, Effect, Failure, Seconds};

pub const KEY_LIFETIME: Seconds = 400.0;

#[derive(Default)]
pub struct Server {
    pub honours_keys: bool,
    pub is_healthy: bool,
    /// The intent that each application came from.
    pub applied: Vec<u32>,
    pub has_refused: bool,
    pub has_recognised_repeat: bool,
    keys: Vec<(Text, Seconds)>,
}

impl Server {
    pub fn receive(
        &mut self,
        key: Option<Text>,
        intent: u32,
        now: Seconds,
        rng: &mut SmallRng,
    ) -> Result<(), Failure> {
        let refusal = |class| Failure { effect: Effect::None, ..Failure::unanswered(class, true) };
        let no_reply = Failure::unanswered(Class::Transient, true);
        let luck = if self.is_healthy { 99 } else { rng.random_range(0..100) };
        match luck {
            0..30 => return Err(refusal(Class::Throttled)),
            30..38 => {
                self.has_refused = true;
                return Err(refusal(Class::Final));
            }
            38..55 => return Err(no_reply),
            _ => {}
        }
        self.keys.retain(|(_, since)| now - since < KEY_LIFETIME);
        let key = key.filter(|_| self.honours_keys);
        if self.keys.iter().any(|(known, _)| Some(known) == key.as_ref()) {
            self.has_recognised_repeat = true;
        } else {
            self.keys.extend(key.map(|key| (key, now)));
            self.applied.push(intent);
        }
        if luck < 75 { Err(no_reply) } else { Ok(()) }
    }
}
