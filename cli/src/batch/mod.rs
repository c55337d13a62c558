//! `steadycall batch`.

mod lines;
mod output;

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::mpsc::{self, Receiver, TryRecvError};

use steadycall::Error;
use steadycall::host::{Batch, BatchStep, Bell, KeepText, Scope};

use crate::settings::Settings;
use crate::signals::{SIGNAL_CHECK, catch_signals};
use crate::{input, report};
use lines::{Line, lines};
use output::Output;

pub const EXIT_STATUSES: &str = "Exit status: 0 all succeeded, 2 bad usage and nothing sent, \
    3 some failed but the whole is safe to repeat, 4 a write in doubt, 1 any other failure.";

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// One JSON request a line (query, variables, operationName, idempotencyKey, operationId); -
    /// is standard input.
    #[arg(default_value = "-")]
    file: PathBuf,
    #[command(flatten)]
    settings: Settings<{ Scope::Batch as u8 }>,
}

pub fn run(args: Args) -> Result<ExitCode, Error> {
    let bell = Bell::default();
    let (service, wake) = (args.settings.service()?, bell.clone());
    let mut batch = Batch::new(&service, args.settings.own_options()?, move || wake.ring())?;
    let (source, total) = open(&args.file, &batch)?;
    let incoming = read_ahead(source, bell.clone());
    let mut output = Output::new(total);
    let signalled = catch_signals();
    let (mut numbers, mut last_number, mut has_input) = (VecDeque::new(), 0, true);
    let mut cut_short = None;
    let printed = loop {
        if signalled() && cut_short.is_none() {
            batch.stop();
            cut_short = Some("interrupted".to_owned());
        }
        let printed = match batch.step(&mut KeepText, has_input) {
            BatchStep::Wanted => {
                match incoming.try_recv() {
                    Ok(Ok(line)) => {
                        last_number = line.number;
                        numbers.push_back(line.number);
                        batch.push(line.prepare(&batch));
                    }
                    Ok(Err(why)) => {
                        batch.end();
                        cut_short = Some(input::unreadable(&args.file, why).to_string());
                    }
                    Err(TryRecvError::Disconnected) => batch.end(),
                    Err(TryRecvError::Empty) => has_input = false,
                }
                Ok(())
            }
            BatchStep::Failed(attempt) => {
                output.log(attempt.message);
                Ok(())
            }
            BatchStep::Token(asking) => {
                args.settings.fetch_token(asking);
                Ok(())
            }
            BatchStep::Result(result) => {
                output.print(numbers.pop_front().unwrap_or(0), &result, batch.last_success())
            }
            BatchStep::Wait => output.flush().map(|()| {
                bell.wait(SIGNAL_CHECK);
                has_input = true;
            }),
            BatchStep::Done => break output.flush(),
        };
        if printed.is_err() {
            break printed;
        }
    };
    if let Err(why) = &printed {
        batch.abandon().into_iter().for_each(|line| output.log(line));
        cut_short = Some(format!("the results could not be printed: {why}"));
    }
    if let Some(why) = &cut_short {
        output.log(format_args!("{why}; nothing after line {last_number} was sent"));
    }
    Ok(output.finish(cut_short.is_some(), printed.is_err()))
}

/// A file is checked whole, and counted, before anything is sent. A stream cannot be.
fn open(path: &Path, batch: &Batch) -> Result<(Box<dyn Read + Send>, Option<u64>), Error> {
    if input::is_stdin(path) {
        return Ok((Box::new(io::stdin()), None));
    }
    let unreadable = |why| input::unreadable(path, why);
    let mut file = File::open(path).map_err(unreadable)?;
    let kind = file.metadata().map_err(unreadable)?;
    if !kind.is_file() && !kind.is_dir() {
        return Ok((Box::new(file), None));
    }
    let (mut total, mut bad) = (0, 0);
    let mut first_bad = None;
    for line in lines(&file) {
        total += 1;
        if let Err(why) = line.map_err(unreadable)?.prepare(batch) {
            bad += 1;
            report::log(&why);
            first_bad.get_or_insert(why);
        }
    }
    if let Some(first) = first_bad {
        return Err(Error::input(format!(
            "nothing was sent, for {bad} of the {total} items in {} cannot be used; the first is {first}",
            input::name(path)
        )));
    }
    file.rewind().map_err(unreadable)?;
    Ok((Box::new(file), Some(total)))
}

/// On a thread, so that results are printed while a stream is silent.
fn read_ahead(source: Box<dyn Read + Send>, bell: Bell) -> Receiver<io::Result<Line>> {
    let (sender, receiver) = mpsc::sync_channel(16);
    std::thread::spawn(move || {
        let _ = lines(source).try_for_each(|line| sender.send(line).map(|()| bell.ring()));
        drop(sender);
        bell.ring();
    });
    receiver
}
