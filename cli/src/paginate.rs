//! `steadycall paginate`.

use std::io::{self, Write};
use std::process::ExitCode;

use steadycall::config::Scope;
use steadycall::{Error, Json};

use crate::call::RequestFiles;
use crate::report;
use crate::settings::Settings;
use crate::signals::catch_signals;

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
    let client = args.settings.client()?;
    let mut nodes =
        client.paginate::<Json>(&query, variables, options.stop_when(catch_signals()))?;
    let tell = |cursor: Option<String>| {
        if let Some(cursor) = cursor {
            report::log(format_args!("resume with --cursor={}", quoted(&cursor)));
        }
    };
    // A page is printed whole, so that a cursor never stands for nodes that were not.
    loop {
        let cursor = nodes.cursor();
        let first = match nodes.next() {
            Some(node) => node.inspect_err(|_| tell(nodes.cursor()))?,
            None => return Ok(ExitCode::SUCCESS),
        };
        let rest = nodes.buffered();
        let page = std::iter::once(first).chain(nodes.by_ref().take(rest).flatten());
        let lines: String = page.map(|node| report::json_line(&node)).collect();
        if let Err(why) = io::stdout().write_all(lines.as_bytes()) {
            if why.kind() != io::ErrorKind::BrokenPipe {
                tell(cursor);
            }
            return Ok(report::printed(Err(why)));
        }
    }
}

/// For pasting into a shell.
fn quoted(cursor: &str) -> String {
    format!("'{}'", cursor.replace('\'', r"'\''").replace(char::is_control, "?"))
}
