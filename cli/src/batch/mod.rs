//! `steadycall batch`.

mod lines;
mod output;

use std::fs::File;
use std::future::poll_fn;
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};
use std::pin::Pin;
use std::process::ExitCode;
use std::sync::mpsc;
use std::task::{Context, Poll, ready};

use futures_core::Stream;
use indicatif::ProgressBar;
use steadycall::config::Scope;
use steadycall::{Client, Error, Item, Json, Options};
use tokio::sync::mpsc::{Receiver, Sender, channel};

use crate::settings::Settings;
use crate::signals::catch_signals;
use crate::{input, report};
use lines::{Line, blame, lines};
use output::Output;

/// How many lines are read before the batch asks for them.
const READ_AHEAD: usize = 16;

type Batch = steadycall::Batch<Items, Json>;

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

/// The batch's source. It tells which line each item came from, or why no more could be read.
struct Items {
    lines: Receiver<io::Result<Line>>,
    taken: mpsc::Sender<io::Result<u64>>,
}

pub fn run(args: Args) -> Result<ExitCode, Error> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(|why| Error::input(format!("could not start: {why}")))?;
    let (endpoint, options) = args.settings.client_settings()?;
    let (client, bar) = (Client::new(&endpoint, options)?, ProgressBar::hidden());
    let ((sender, receiver), (taken, numbers)) = (channel(READ_AHEAD), mpsc::channel());
    let options = logging_above(&bar, args.settings.own_options()?);
    let checker = client.batch(Items::none(), options.clone())?;
    let (source, total) = open(&args.file, &checker)?;
    let signalled = catch_signals();
    let mut batch: Batch =
        client.batch(Items { lines: receiver, taken }, options.stop_when(signalled.clone()))?;
    std::thread::spawn(move || read_ahead(source, &sender));

    let (mut output, mut last_number) = (Output::new(bar, total), 0);
    let printed = runtime.block_on(poll_fn(|context| {
        loop {
            let result = match Pin::new(&mut batch).poll_next(context) {
                Poll::Ready(Some(result)) => result,
                Poll::Ready(None) => return Poll::Ready(output.flush()),
                Poll::Pending => {
                    output.flush()?;
                    return Poll::Pending;
                }
            };
            last_number = numbers.try_recv().unwrap_or(Ok(last_number))?;
            output.print(last_number, &result.map_err(|error| blame(last_number, error)))?;
        }
    }));
    drop(batch);

    let mut cut_short = signalled().then(|| "interrupted".to_owned());
    for number in numbers.try_iter() {
        match number {
            Ok(number) => last_number = number,
            Err(why) => cut_short = Some(input::unreadable(&args.file, why).to_string()),
        }
    }
    if let Err(why) = &printed {
        cut_short = Some(format!("the results could not be printed: {why}"));
    }
    if let Some(why) = &cut_short {
        output.log(format_args!("{why}; nothing after line {last_number} was sent"));
    }
    Ok(output.finish(cut_short.is_some(), printed.is_err()))
}

fn logging_above(bar: &ProgressBar, options: Options) -> Options {
    let (for_attempts, for_notices) = (bar.clone(), bar.clone());
    options
        .on_notice(move |notice| for_notices.suspend(|| report::log(&notice.message)))
        .on_attempt(move |attempt| {
            if attempt.kind.is_some() {
                for_attempts.suspend(|| report::log(&attempt.message));
            }
        })
}

impl Items {
    fn none() -> Self {
        Self { lines: channel(1).1, taken: mpsc::channel().0 }
    }
}

impl Stream for Items {
    type Item = Item;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Option<Item>> {
        let Some(line) = ready!(self.lines.poll_recv(context)) else { return Poll::Ready(None) };
        let item = line.as_ref().ok().map(Line::item);
        let _ = self.taken.send(line.map(|line| line.number));
        Poll::Ready(item)
    }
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
        let line = line.map_err(unreadable)?;
        if let Err(why) = batch.check(line.item()).map_err(|why| blame(line.number, why)) {
            bad += 1;
            report::log(&why);
            first_bad.get_or_insert(why);
        }
    }
    if let Some(first) = first_bad {
        return Err(Error::input(format!(
            "nothing was sent, because {bad} of the {total} items in {} cannot be used; the first is {first}",
            input::name(path)
        )));
    }
    file.rewind().map_err(unreadable)?;
    Ok((Box::new(file), Some(total)))
}

/// On a thread, so that results are printed while a stream is silent.
fn read_ahead(source: Box<dyn Read + Send>, sender: &Sender<io::Result<Line>>) {
    let _ = lines(source).try_for_each(|line| sender.blocking_send(line));
}
