//! `steadycall call`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use steadycall::blocking::Client;
use steadycall::{Error, Json, Options};

use crate::driver::Driver;
use crate::input::{self, Members};
use crate::settings::Settings;

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    #[command(flatten)]
    files: RequestFiles,
    #[command(flatten)]
    driver: Driver,
}

#[derive(clap::Args)]
pub struct RequestFiles {
    /// A JSON request (query, variables, operationName) or a GraphQL document; - is standard input.
    #[arg(default_value = "-")]
    file: PathBuf,
    /// A JSON file of variables.
    #[arg(long, value_name = "FILE")]
    variables: Option<PathBuf>,
}

/// A GraphQL request, as it goes over HTTP.
pub struct Request {
    pub query: String,
    pub variables: Option<Json>,
    pub operation_name: Option<String>,
}

impl Request {
    pub fn take_from(members: &mut Members) -> Result<Self, Error> {
        Ok(Self {
            query: members.string("query")?.ok_or_else(|| Error::input("query is missing"))?,
            variables: members.json("variables")?,
            operation_name: members.either("operationName", "operation_name")?,
        })
    }

    fn read(path: &Path) -> Result<Self, Error> {
        let text = input::text(path)?;
        // A document may begin with a brace too, but never with a quote after it.
        let looks_like_json = text
            .trim_start()
            .strip_prefix('{')
            .is_some_and(|rest| rest.trim_start().starts_with('"'));
        if !looks_like_json && path.extension().is_none_or(|extension| extension != "json") {
            return Ok(Self { query: text, variables: None, operation_name: None });
        }
        let parse = || {
            let mut members = Members::parse(&text)?;
            let request = Self::take_from(&mut members)?;
            members.finish().map(|()| request)
        };
        parse().map_err(|why| input::unreadable(path, why))
    }
}

impl RequestFiles {
    /// Gives the query, its variables, and its options.
    pub fn read<const OWN: u8>(
        &self,
        settings: &Settings<OWN>,
    ) -> Result<(String, Json, Options), Error> {
        let mut options = settings.own_options()?;
        let Request { query, mut variables, operation_name } = Request::read(&self.file)?;
        if let Some(path) = &self.variables {
            if variables.is_some() {
                return Err(Error::input(format!(
                    "--variables and {} both give variables",
                    input::name(&self.file)
                )));
            }
            variables = Some(input::json(path, "variables")?);
        }
        if let Some(name) = operation_name.filter(|_| settings.text("operation_name").is_none()) {
            options = options.operation_name(name);
        }
        Ok((query, variables.unwrap_or(().into()), options))
    }
}

pub fn run(args: Args) -> Result<ExitCode, Error> {
    let settings = &args.driver.settings;
    let (query, variables, mut options) = args.files.read(settings)?;
    if let Some(key) = settings.recipe_key() {
        options = options.idempotency_key(key);
    }
    let call = |client: &Client, options| client.execute(&query, variables, options);
    args.driver.run(options, call, |response| {
        if response.reconciled {
            return format!("{{\"data\":{}}}\n", response.data).into();
        }
        [response.text().trim_end(), "\n"].concat().into()
    })
}
