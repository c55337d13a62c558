//! `steadycall http`.

use std::path::PathBuf;
use std::process::ExitCode;

use steadycall::blocking::Client;
use steadycall::{Body, Error};

use crate::driver::Driver;
use crate::input;

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// GET, HEAD and OPTIONS are reads; any other method is a write.
    method: String,
    /// Appended to the endpoint's path.
    path: String,
    /// A JSON file to send; - is standard input.
    #[arg(long, value_name = "FILE", conflicts_with = "body")]
    json: Option<PathBuf>,
    /// A file to send as it is; - is standard input.
    #[arg(long, value_name = "FILE")]
    body: Option<PathBuf>,
    /// A JSON file of query parameters, which are escaped for you.
    #[arg(long, value_name = "FILE")]
    query: Option<PathBuf>,
    #[command(flatten)]
    driver: Driver,
}

pub fn run(args: Args) -> Result<ExitCode, Error> {
    let options = args.driver.settings.own_options()?;
    let body = match (&args.json, &args.body) {
        (Some(path), _) => Body::Json(input::json(path, "json")?),
        (_, Some(path)) => Body::Bytes(input::bytes(path)?),
        (None, None) => Body::Empty,
    };
    let query = args.query.as_deref().map(|path| input::json(path, "query")).transpose()?;
    let query = query.unwrap_or(().into());
    let call =
        |client: &Client, options| client.http(&args.method, &args.path, query, body, options);
    args.driver.run(options, call, |response| {
        if response.reconciled {
            format!("{}\n", response.data).into()
        } else {
            response.body.into()
        }
    })
}
