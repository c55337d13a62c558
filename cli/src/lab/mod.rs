//! `steadycall lab`: what its page asks for.

mod common;
mod laboratory;
mod mosaic;
mod scene;
mod snippets;

use std::process::ExitCode;
use std::sync::Mutex;

use bytes::Bytes;
use serde::Deserialize;
use steadycall::Error;
use steadycall_lab::page::{self, Api};
use steadycall_lab::simulator::Strategy;

use crate::listener;
use mosaic::Mosaic;

#[derive(clap::Args)]
pub struct Args {
    /// 0 picks a free port. The page's address is the first line printed.
    #[arg(long, default_value_t = 4020)]
    port: u16,
}

/// The mosaic starts when a page first asks for it.
#[derive(Default)]
struct Lab(Mutex<Option<Mosaic>>);

pub fn run(args: Args) -> Result<ExitCode, Error> {
    listener::run(args.port, "/", async |listener| page::serve(listener, Lab::default()).await)
}

impl Api for Lab {
    async fn answer(&self, verb: &str, question: Bytes) -> Result<String, String> {
        let unreadable = |why: serde_json::Error| why.to_string();
        let answer = match verb {
            "mosaic" => self.mosaic(serde_json::from_slice(&question).map_err(unreadable)?).await?,
            "simulate" => {
                let settings = serde_json::from_slice(&question).map_err(unreadable)?;
                // The mosaic's timers share this thread.
                let simulated = tokio::task::spawn_blocking(|| laboratory::simulate(settings));
                simulated.await.map_err(|why| why.to_string())??
            }
            "scene" => scene::play().await.map_err(|why| why.to_string())?,
            _ => return Err(format!("there is no {verb:?}")),
        };
        Ok(answer.to_string())
    }
}

#[derive(Deserialize)]
struct Choice {
    strategy: Option<Strategy>,
}

impl Lab {
    async fn mosaic(&self, Choice { strategy }: Choice) -> Result<serde_json::Value, String> {
        let running = || self.0.lock().expect("nothing panics under this lock");
        if strategy.is_some() || running().is_none() {
            let started = Mosaic::start(strategy.unwrap_or(Strategy::NoRetry)).await;
            *running() = Some(started.map_err(|why| why.to_string())?);
        }
        Ok(running().as_ref().map(Mosaic::picture).into())
    }
}
