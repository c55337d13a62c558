//! Reads the files that the command is given. Errors name places, and never quote content.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use serde_json::value::RawValue;
use steadycall::{Error, Json};

/// Far beyond what any service accepts, so a larger file is a mistake.
pub const LARGEST: u64 = 256 << 20;

pub fn is_stdin(path: &Path) -> bool {
    path == "-"
}

pub fn name(path: &Path) -> String {
    if is_stdin(path) { "standard input".into() } else { path.display().to_string() }
}

pub fn unreadable(path: &Path, why: impl std::fmt::Display) -> Error {
    Error::input(format!("cannot read {}: {why}", name(path)))
}

fn open(path: &Path) -> Result<Box<dyn Read>, Error> {
    if is_stdin(path) {
        return Ok(Box::new(std::io::stdin()));
    }
    Ok(Box::new(std::fs::File::open(path).map_err(|why| unreadable(path, why))?))
}

pub fn bytes(path: &Path) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    open(path)?.take(LARGEST + 1).read_to_end(&mut bytes).map_err(|why| unreadable(path, why))?;
    if bytes.len() as u64 > LARGEST {
        Err(unreadable(path, "it is over 256 MiB"))
    } else {
        Ok(bytes)
    }
}

pub fn text(path: &Path) -> Result<String, Error> {
    let text = String::from_utf8(bytes(path)?).map_err(|_| unreadable(path, "it is not UTF-8"))?;
    Ok(text.strip_prefix('\u{feff}').map(str::to_owned).unwrap_or(text))
}

/// `root` is what an error calls the value.
pub fn json(path: &Path, root: &str) -> Result<Json, Error> {
    let text = text(path)?;
    let raw = serde_json::from_str(&text).map_err(|why| unreadable(path, not_json(&why)))?;
    Ok(Json::checked(raw, root)?)
}

/// What a shell command prints, if it succeeds within `timeout`. Otherwise it is killed.
pub fn printed_by(command: &str, timeout: Duration) -> Option<String> {
    let (shell, flag) = if cfg!(windows) { ("cmd", "/C") } else { ("sh", "-c") };
    let mut command_line = Command::new(shell);
    command_line.args([flag, command]).stdin(Stdio::null()).stdout(Stdio::piped());
    let mut child = command_line.spawn().ok()?;
    let (stdout, (sender, receiver)) = (child.stdout.take()?, mpsc::channel());
    std::thread::spawn(move || sender.send(std::io::read_to_string(stdout)));
    let printed = receiver.recv_timeout(timeout);
    if printed.is_err() {
        child.kill().ok()?;
    }
    child.wait().ok().filter(ExitStatus::success)?;
    printed.ok()?.ok()
}

fn not_json(why: &serde_json::Error) -> String {
    // Only a mismatch of types quotes the value.
    if why.is_data() { "it is not a JSON object".into() } else { format!("it is not JSON: {why}") }
}

/// A JSON object's members, to be taken one by one.
pub struct Members<'a>(BTreeMap<String, &'a RawValue>);

impl<'a> Members<'a> {
    pub fn parse(text: &'a str) -> Result<Self, Error> {
        serde_json::from_str(text).map(Self).map_err(|why| Error::input(not_json(&why)))
    }

    pub fn json(&mut self, name: &str) -> Result<Option<Json>, Error> {
        self.0.remove(name).map(|raw| Json::checked(raw, name)).transpose().map_err(Error::from)
    }

    pub fn string(&mut self, name: &str) -> Result<Option<String>, Error> {
        let read =
            |json: Json| json.parse().map_err(|_| Error::input(format!("{name} must be a string")));
        self.json(name)?.map_or(Ok(None), read)
    }

    /// A string that may go by either of two names.
    pub fn either(&mut self, name: &str, other: &str) -> Result<Option<String>, Error> {
        match (self.string(name)?, self.string(other)?) {
            (Some(_), Some(_)) => Err(Error::input(format!("give {name} or {other}, not both"))),
            (first, second) => Ok(first.or(second)),
        }
    }

    /// A member that nobody took would otherwise be lost without a word.
    pub fn finish(self) -> Result<(), Error> {
        self.0
            .keys()
            .next()
            .map_or(Ok(()), |name| Err(Error::input(format!("unknown member {name:?}"))))
    }
}
