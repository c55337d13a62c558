//! `steadycall paginate`.

use std::io::{self, Write};
use std::process::ExitCode;

use serde_json::value::RawValue;
use steadycall::Error;
use steadycall::host::{Job, Operation, Pager, Scope};

use crate::call::RequestFiles;
use crate::settings::Settings;
use crate::signals::catch_signals;
use crate::{driver, report};

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    #[command(flatten)]
    request: RequestFiles,
    #[command(flatten)]
    settings: Settings<{ Scope::Pages as u8 }>,
}

pub fn run(args: Args) -> Result<ExitCode, Error> {
    let (query, variables, options) = args.request.read(&args.settings)?;
    let service = args.settings.service()?;
    let pager = Pager::new(&service, Operation::Graphql { query: &query, variables }, options)?;
    let signalled = catch_signals();
    while let Some(page) = pager.next_page()? {
        let cursor = pager.cursor(0);
        let tell_cursor = || {
            cursor
                .iter()
                .for_each(|it| report::log(format_args!("resume with --cursor={}", quoted(it))))
        };
        let nodes = driver::finish(&mut Job::Page(page), &args.settings, None, &signalled)
            .inspect_err(|_| tell_cursor())?;
        let nodes: Vec<&RawValue> = nodes.parse().map_err(|why| Error::input(why.to_string()))?;
        let lines: String = nodes.iter().map(report::json_line).collect();
        if let Err(why) = io::stdout().write_all(lines.as_bytes()) {
            if why.kind() != io::ErrorKind::BrokenPipe {
                tell_cursor();
            }
            return Ok(report::printed(Err(why)));
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// For pasting into a shell.
fn quoted(cursor: &str) -> String {
    format!("'{}'", cursor.replace('\'', r"'\''").replace(char::is_control, "?"))
}
