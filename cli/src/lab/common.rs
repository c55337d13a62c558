//! What the lab's parts share.

use steadycall_lab::simulator::Strategy;

/// What the page compares.
pub const STRATEGIES: [(Strategy, &str); 5] = [
    (Strategy::NoRetry, "No retry"),
    (Strategy::Immediate, "Immediate"),
    (Strategy::Exponential, "Exponential"),
    (Strategy::ExponentialWithJitter, "With jitter"),
    (Strategy::Machine, "Shared governor"),
];

pub type Failure = Box<dyn std::error::Error + Send + Sync>;

/// Keeps other sites' pages away from the servers that the lab starts.
pub fn secret() -> Result<String, Failure> {
    Ok(steadycall::journal::random_key()?)
}
