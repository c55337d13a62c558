//! `steadycall simulate`.

use std::process::ExitCode;

use clap::value_parser;
use serde::Serialize;
use steadycall::Error;
use steadycall_lab::simulator::{Experiment, Strategy, Summary, Unstable, herd};
use steadycall_policy::Rate;

use crate::{report, table};

#[derive(clap::Args)]
pub struct Args {
    /// How many clients place an order every ten seconds, all at the same instant.
    #[arg(long, default_value_t = 10, value_parser = value_parser!(u32).range(1..=10_000))]
    clients: u32,
    /// How long they go on ordering.
    #[arg(long, default_value_t = 120, value_name = "SECONDS", value_parser = value_parser!(u32).range(10..=3600))]
    duration: u32,
    /// The server's limit. It refuses a call that comes too soon after the last that it admitted.
    #[arg(long, default_value = "1/300ms")]
    limit: Rate,
    /// The same seed gives the same figures.
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// How many runs to average, on seeds that count up.
    #[arg(long, default_value_t = 1, value_parser = value_parser!(u64).range(1..=1000))]
    runs: u64,
    /// Print one JSON record a strategy.
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Row {
    strategy: Strategy,
    label: &'static str,
    #[serde(flatten)]
    summary: Summary,
}

pub fn run(args: Args) -> Result<ExitCode, Error> {
    let experiment = Experiment {
        clients: args.clients as usize,
        duration: args.duration.into(),
        server: Unstable::new(args.limit.gap(), Unstable::PUBLISHED.stalls),
        tuning: None,
    };
    let rows = Strategy::ALL.into_iter().map(|(strategy, label)| {
        let runs =
            (0..args.runs).map(|run| herd(experiment, strategy, args.seed.wrapping_add(run)));
        Row { strategy, label, summary: Summary::of(runs) }
    });
    let cells = |Row { label, summary, .. }| {
        [
            label.into(),
            format!("{:.1}%", summary.share_served * 100.0),
            format!("{:.2}", summary.calls_per_order),
            format!("{:.2} s", summary.time_until_served),
        ]
    };
    let text = if args.json {
        rows.map(|row| report::json_line(&row)).collect()
    } else {
        table::render(["Strategy", "Served", "Calls an order", "Until served"], 1, rows.map(cells))
    };
    Ok(report::success(text.as_bytes()))
}
