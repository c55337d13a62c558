//! `steadycall sandbox`.

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use steadycall::Error;
use steadycall_lab::sandbox::{self, Config, Fault, GRAPHQL_PATH};
use steadycall_policy::Rate;

use crate::{input, listener};

#[derive(clap::Args)]
pub struct Args {
    /// 0 picks a free port. The endpoint is the first line printed.
    #[arg(long, default_value_t = 4010)]
    port: u16,
    /// The bearer token to expect.
    #[arg(long, default_value = "sandbox-token")]
    token: String,
    /// Faults for the first requests, in order: ok, slow:SECONDS, throttle:SECONDS, drop, stall,
    /// cut-body, internal or a status such as 503. Put commit- before one of the last five to run
    /// the request first, as in commit-drop.
    #[arg(long, value_delimiter = ',', value_name = "FAULT,...")]
    faults: Vec<Fault>,
    /// A file of such faults, one a line.
    #[arg(long, value_name = "FILE", conflicts_with = "faults")]
    script: Option<PathBuf>,
    /// The share of later requests that meet a random fault, from 0 to 1.
    #[arg(long, default_value_t = 0.0, value_name = "SHARE")]
    chaos: f64,
    /// The seed for --chaos.
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// A rate limit, such as 50/10s.
    #[arg(long)]
    rate: Option<Rate>,
    /// How long a key's answer is stored.
    #[arg(long, default_value_t = 86400.0, value_name = "SECONDS")]
    key_lifetime: f64,
    /// Ignore idempotency keys, as most servers do.
    #[arg(long)]
    ignore_keys: bool,
}

pub fn run(args: Args) -> Result<ExitCode, Error> {
    if !(0.0..=1.0).contains(&args.chaos) {
        return Err(Error::input("--chaos must be from 0 to 1"));
    }
    let lifetime = Duration::try_from_secs_f64(args.key_lifetime)
        .map_err(|_| Error::input("--key-lifetime must be a number of seconds, not negative"))?;
    let faults = match &args.script {
        Some(path) => sandbox::parse_script(&input::text(path)?)
            .map_err(|why| input::unreadable(path, why))?,
        None => args.faults,
    };
    let config = Config {
        token: args.token,
        key_lifetime: (!args.ignore_keys).then_some(lifetime),
        rate: args.rate,
        faults,
        chaos: args.chaos,
        seed: args.seed,
    };
    listener::run(args.port, GRAPHQL_PATH, async |listener| sandbox::serve(listener, config).await)
}
