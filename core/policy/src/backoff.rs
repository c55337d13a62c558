//! How long to wait when the server has not said.

use rand::{Rng, RngExt};
use serde::Deserialize;

use crate::Seconds;

/// How a wait is spread, so that callers who failed together do not return together.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "snake_case")]
pub enum Jitter {
    /// 1 to 2 times the wait; near the cap, half the cap to all of it.
    Up,
    /// 0.5 to 1.5 times the capped wait.
    Centered,
    /// Zero to the capped wait.
    Full,
    /// The capped wait itself.
    None,
}

/// Waits that double after each failure.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Backoff {
    pub base_delay: Seconds,
    pub max_delay: Seconds,
    pub jitter: Jitter,
}

impl Backoff {
    /// The wait after the given number of failed attempts.
    pub fn wait(&self, failures: u32, rng: &mut impl Rng) -> Seconds {
        // The exponent is bounded so that a zero base never meets an infinite factor.
        let doubled = self.base_delay * 2f64.powi(failures.saturating_sub(1).min(200) as i32);
        let capped = doubled.min(self.max_delay);
        let (low, high) = match self.jitter {
            Jitter::Up if doubled * 2.0 <= self.max_delay => (doubled, doubled * 2.0),
            Jitter::Up => (self.max_delay / 2.0, self.max_delay),
            Jitter::Centered => (capped * 0.5, capped * 1.5),
            Jitter::Full => (0.0, capped),
            Jitter::None => (capped, capped),
        };
        low + (high - low) * rng.random::<f64>()
    }
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;
    use rand::rngs::SmallRng;

    use super::*;

    #[test]
    fn each_jitter_fills_its_range() {
        let mut rng = SmallRng::seed_from_u64(1);
        for (jitter, failures, low, high) in [
            (Jitter::Up, 1, 1.0, 2.0),
            (Jitter::Up, 4, 8.0, 16.0),
            (Jitter::Up, 5, 15.0, 30.0),
            (Jitter::Up, u32::MAX, 15.0, 30.0),
            (Jitter::Centered, 2, 1.0, 3.0),
            (Jitter::Centered, 9, 15.0, 45.0),
            (Jitter::Full, 3, 0.0, 4.0),
            (Jitter::None, 3, 4.0, 4.0),
            (Jitter::None, 9, 30.0, 30.0),
        ] {
            let backoff = Backoff { base_delay: 1.0, max_delay: 30.0, jitter };
            let mut waits: Vec<_> = (0..2000).map(|_| backoff.wait(failures, &mut rng)).collect();
            waits.sort_by(f64::total_cmp);
            let slack = (high - low) * 0.01;
            assert!((low..=low + slack).contains(&waits[0]), "{jitter:?} {failures}");
            assert!((high - slack..=high).contains(&waits[1999]), "{jitter:?} {failures}");
        }
    }
}
