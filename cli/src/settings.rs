//! Flags and environment variables, made from the core's table of options.

use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, Command};
use serde_json::{Map, Value};
use steadycall::blocking::Client;
use steadycall::config::{Dialect, Kind, OPTIONS, Scope, Spec, prynt_environment};
use steadycall::{Error, Options, TraceContext};

use crate::{input, report};

const TOKEN: &str = "api_key";
const TOKEN_COMMAND: &str = "api_key_command";
const HEADERS: &str = "headers";

/// The endpoint, the client's options, and those of the [`Scope`] that `OWN` stands for.
pub struct Settings<const OWN: u8 = { Scope::Call as u8 }>(ArgMatches);

impl<const OWN: u8> clap::Args for Settings<OWN> {
    fn augment_args(command: Command) -> Command {
        let endpoint =
            Arg::new("endpoint").long("endpoint").value_name("URL").env("STEADYCALL_ENDPOINT");
        let endpoint =
            endpoint.help("The service's address. The token is read from STEADYCALL_API_KEY.");
        let specs = OPTIONS.iter().filter(|spec| Self::has(spec));
        let token_command = Arg::new(TOKEN_COMMAND).long("api-key-command").value_name("COMMAND");
        let token_command = token_command.env("STEADYCALL_API_KEY_COMMAND").hide_env_values(true);
        let token_command =
            token_command.help("A shell command that prints the token: at first, and after a 401.");
        command.args([endpoint.hide_env_values(true), token_command]).args(specs.map(flag))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl<const OWN: u8> clap::FromArgMatches for Settings<OWN> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        Ok(Self(matches.clone()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        self.0 = matches.clone();
        Ok(())
    }
}

fn flag(spec: &Spec) -> Arg {
    let default = spec.default.map(|json| format!(" [default: {}]", json.trim_matches('"')));
    let arg = Arg::new(spec.name)
        .long(spec.name.replace('_', "-"))
        .help(format!("{}{}", spec.help(), default.unwrap_or_default()))
        .help_heading("Client and call options")
        .allow_negative_numbers(true)
        .hide(spec.name == TOKEN);
    // A call's own options have no variable: one left exported would apply to every call.
    let arg = match spec.scope {
        Scope::Call | Scope::Enqueue | Scope::Pages => arg,
        _ if spec.name == TOKEN => arg,
        _ => arg.env(format!("STEADYCALL_{}", spec.name.to_uppercase())).hide_env_values(true),
    };
    match spec.kind {
        Kind::Text => arg.value_name("TEXT"),
        Kind::Path => arg.value_name("FILE"),
        Kind::Duration => arg.value_name("SECONDS"),
        Kind::Count => arg.value_name("N"),
        Kind::Choice(choices) => arg.value_name(choices.join("|")),
        Kind::Bool => arg
            .value_name("BOOL")
            .num_args(0..=1)
            .require_equals(true)
            .default_missing_value("true"),
        Kind::Files => {
            arg.value_name("VARIABLE=FILE").visible_alias("file").action(ArgAction::Append)
        }
        Kind::Headers => arg
            .value_name("NAME: VALUE")
            .visible_alias("header")
            .short('H')
            .action(ArgAction::Append),
    }
}

impl<const OWN: u8> Settings<OWN> {
    fn scope() -> Scope {
        let others = [Scope::Client, Scope::Batch, Scope::Enqueue, Scope::Drain, Scope::Pages];
        others.into_iter().find(|scope| *scope as u8 == OWN).unwrap_or(Scope::Call)
    }

    fn has(spec: &Spec) -> bool {
        spec.allows(Scope::Client) || (spec.allows(Self::scope()) && spec.name != "placeholders")
    }

    pub fn client(&self) -> Result<Client, Error> {
        let (endpoint, options) = self.client_settings()?;
        Client::new(&endpoint, options)
    }

    /// The endpoint, and the client's options. Failed attempts are logged to standard error.
    pub fn client_settings(&self) -> Result<(String, Options), Error> {
        if self.text(TOKEN).is_some() {
            return Err(Error::input(
                "--api-key would show the token to other users; set STEADYCALL_API_KEY",
            ));
        }
        let mut given = self.given(|spec| spec.allows(Scope::Client))?;
        let (endpoint, token) = match self.text("endpoint") {
            Some(endpoint) => (endpoint.to_owned(), variable("STEADYCALL_API_KEY")),
            None if variable("PRYNT_ENDPOINT").or(variable("PRYNT_API_KEY")).is_none() => {
                return Err(Error::input(
                    "the endpoint is missing; pass --endpoint or set STEADYCALL_ENDPOINT",
                ));
            }
            None => {
                let (endpoint, token) = prynt_environment(variable)?;
                given.entry("--profile").or_insert("prynt".into());
                (endpoint, Some(token))
            }
        };
        given.insert(Dialect::Flag.spell(TOKEN), token.into());
        self.take_key_headers(&mut given);
        let mut options = read(given, Scope::Client)?
            .on_notice(|notice| report::log(&notice.message))
            .on_attempt(|attempt| {
                if attempt.kind.is_some() {
                    report::log(&attempt.message);
                }
            });
        if let Some(command) = self.text(TOKEN_COMMAND).map(str::to_owned) {
            options = options.api_key_from_blocking(move |time_left| {
                input::printed_by(&command, time_left)
                    .ok_or_else(|| "--api-key-command failed, or ran past --deadline".into())
            });
        }
        // The shell's way of passing on a trace.
        if let Some(parent) = variable("TRACEPARENT") {
            let state = variable("TRACESTATE").unwrap_or_default();
            options = options.trace_context(TraceContext { parent, state });
        }
        Ok((endpoint, options))
    }

    /// Those that are not the client's.
    pub fn own_options(&self) -> Result<Options, Error> {
        let scope = Self::scope();
        let mut given = self.given(|spec| Self::has(spec) && !spec.allows(Scope::Client))?;
        let mut headers = self.given(|spec| spec.kind == Kind::Headers)?;
        given.insert(Dialect::Flag.spell(HEADERS), self.take_key_headers(&mut headers).into());
        read(given, scope)
    }

    /// A key in a flag's header is this call's. In the environment it would be every call's, so
    /// there it stays among the client's headers, for the core to refuse. An enqueued write takes
    /// all its flags' headers along, because this client will never send it.
    fn take_key_headers(&self, given: &mut Map<String, Value>) -> Option<Map<String, Value>> {
        let in_flags = self.0.value_source(HEADERS) == Some(ValueSource::CommandLine);
        let headers = given.get_mut(&Dialect::Flag.spell(HEADERS)).filter(|_| in_flags)?;
        let (keys, others) =
            std::mem::take(headers.as_object_mut()?).into_iter().partition(|(name, _)| {
                Self::scope() == Scope::Enqueue || name.to_ascii_lowercase().contains("idempotency")
            });
        *headers = Value::Object(others);
        Some(keys)
    }

    /// The key that Prynt's shell recipe takes from the environment, unless a flag gives one.
    pub fn recipe_key(&self) -> Option<String> {
        let applies = self.text("endpoint").is_none() && self.text("idempotency_key").is_none();
        variable("IDEMPOTENCY_KEY").filter(|key| applies && !key.is_empty())
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        self.0.get_one::<String>(name).map(String::as_str)
    }

    fn given(&self, wanted: impl Fn(&Spec) -> bool) -> Result<Map<String, Value>, Error> {
        let mut given = Map::new();
        for spec in OPTIONS.iter().filter(|spec| wanted(spec)) {
            let Some(text) = self.text(spec.name) else { continue };
            let value = match spec.kind {
                Kind::Headers => headers(self.0.get_many(spec.name).into_iter().flatten())?,
                Kind::Files => files(self.0.get_many(spec.name).into_iter().flatten())?,
                // Text that is no number stays text, for the core to refuse by name.
                Kind::Duration => text
                    .parse::<f64>()
                    .ok()
                    .filter(|n| n.is_finite())
                    .map_or(text.into(), Value::from),
                Kind::Count => text.parse::<u64>().map_or(text.into(), Value::from),
                Kind::Bool => text.parse::<bool>().map_or(text.into(), Value::from),
                _ => text.into(),
            };
            given.insert(Dialect::Flag.spell(spec.name), value);
        }
        Ok(given)
    }
}

/// The environment variable holds one header a line.
fn headers<'a>(values: impl Iterator<Item = &'a String>) -> Result<Value, Error> {
    let lines = values.flat_map(|value| value.lines()).filter(|line| !line.trim().is_empty());
    let pairs = lines.map(|line| line.split_once(':')).collect::<Option<Value>>();
    pairs.ok_or_else(|| Error::input("--headers must be written as \"Name: value\""))
}

fn files<'a>(values: impl Iterator<Item = &'a String>) -> Result<Value, Error> {
    let pairs = values.map(|value| value.split_once('=')).collect::<Option<Value>>();
    pairs.ok_or_else(|| Error::input("--files must be written as VARIABLE=FILE"))
}

pub fn read(given: Map<String, Value>, scope: Scope) -> Result<Options, Error> {
    Options::from_json(&Value::Object(given).to_string(), scope, Dialect::Flag)
}

fn variable(name: &str) -> Option<String> {
    std::env::var_os(name).map(|value| value.to_string_lossy().into_owned())
}
