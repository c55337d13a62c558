//! File uploads, by the GraphQL multipart request specification.

mod stream;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::SystemTime;
use std::{fs, io};

use bytes::Bytes;
use serde::Deserialize;

use crate::hash::Hasher;
use crate::{Error, Json};
pub(crate) use stream::{Stream, Unreadable};

/// A file to upload. Its name and type come from its path, unless they are given.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct File {
    pub path: PathBuf,
    pub name: Option<String>,
    #[serde(rename = "type")]
    pub content_type: Option<String>,
}

impl<T: Into<PathBuf>> From<T> for File {
    fn from(path: T) -> Self {
        Self { path: path.into(), name: None, content_type: None }
    }
}

/// Files, each under the path of its variable, such as `input.artwork`.
#[derive(Clone, Debug, Default)]
pub struct Files(pub(crate) Vec<(String, File)>);

impl<I: IntoIterator<Item = (K, V)>, K: Into<String>, V: Into<File>> From<I> for Files {
    fn from(pairs: I) -> Self {
        Self(pairs.into_iter().map(|(path, file)| (path.into(), file.into())).collect())
    }
}

/// What follows the operation in the body.
pub(crate) struct Upload {
    parts: Vec<Part>,
    closing: Bytes,
}

struct Part {
    heading: Bytes,
    /// What an error calls it.
    label: String,
    path: PathBuf,
    stamp: Stamp,
    /// Of its first whole reading.
    checksum: OnceLock<u32>,
}

#[derive(Clone, Copy, PartialEq)]
struct Stamp {
    length: u64,
    modified: SystemTime,
}

impl Stamp {
    fn of(file: fs::Metadata) -> io::Result<Self> {
        if !file.is_file() {
            return Err(io::Error::other(
                "it is not a regular file, so it could not be sent again",
            ));
        }
        Ok(Self { length: file.len(), modified: file.modified()? })
    }
}

impl Files {
    /// Gives the variables, with null where each file goes.
    pub(crate) fn make_room(&self, variables: Option<Json>) -> Result<Json, Error> {
        // A list grows by one at a time, so its places go in the order of their numbers.
        let mut paths: Vec<_> = self.0.iter().map(|(path, _)| path).collect();
        paths
            .sort_by_key(|path| path.split('.').map(|step| (step.len(), step)).collect::<Vec<_>>());
        paths.into_iter().try_fold(variables.unwrap_or(().into()), |variables, path| {
            let nowhere = || {
                Error::input(format!("files names {path:?}, which is no place in the variables"))
            };
            variables
                .with(path, "null")
                .filter(|_| !path.split('.').any(str::is_empty))
                .ok_or_else(nowhere)
        })
    }

    /// A caller who repeats its own key sends the same bytes. No file can hold the boundary, for
    /// it depends on the instant at which the file was written.
    pub(crate) fn boundary(&self, seed: &str, operations: &[u8]) -> String {
        let written =
            self.0.iter().filter_map(|(_, file)| fs::metadata(&file.path).ok()?.modified().ok());
        let written = written.filter_map(|at| {
            Some(at.duration_since(SystemTime::UNIX_EPOCH).ok()?.as_nanos().to_le_bytes())
        });
        written.fold(Hasher::new().add(seed).add(operations), Hasher::add).hex(32)
    }

    /// Gives the body up to the first file, and the rest.
    pub(crate) fn attach(
        &self,
        operations: &[u8],
        boundary: &str,
    ) -> Result<(Bytes, Arc<Upload>), Error> {
        let heading = |fields: &str| {
            format!("\r\n--{boundary}\r\nContent-Disposition: form-data; {fields}\r\n\r\n")
        };
        let part = |(index, (variable, file)): (usize, &(String, File))| {
            let label = format!("the file for {variable:?}");
            let unreadable = |why| {
                Error::input(format!("{label}, {}, cannot be read: {why}", file.path.display()))
            };
            let stamp = fs::metadata(&file.path).and_then(Stamp::of).map_err(unreadable)?;
            fs::File::open(&file.path).map_err(unreadable)?;
            let own_name = file.path.file_name().unwrap_or_default().to_string_lossy();
            let name = file.name.as_deref().unwrap_or(&own_name);
            let guess =
                mime_guess::from_path(name).first_raw().unwrap_or("application/octet-stream");
            let kind = file.content_type.as_deref().unwrap_or(guess);
            if kind.contains(char::is_control) {
                return Err(Error::input(format!("the type of {label} holds a control character")));
            }
            let fields =
                format!("name=\"{index}\"; filename=\"{}\"\r\nContent-Type: {kind}", quoted(name));
            let path = std::path::absolute(&file.path).map_err(unreadable)?;
            Ok(Part {
                heading: heading(&fields).into(),
                label,
                path,
                stamp,
                checksum: OnceLock::new(),
            })
        };
        let parts = self.0.iter().enumerate().map(part).collect::<Result<_, _>>()?;
        let map: BTreeMap<_, _> = self
            .0
            .iter()
            .enumerate()
            .map(|(index, (path, _))| (index, [format!("variables.{path}")]))
            .collect();
        let opening = [
            &heading("name=\"operations\"").as_bytes()[2..],
            operations,
            heading("name=\"map\"").as_bytes(),
            &serde_json::to_vec(&map).expect("a map is JSON"),
        ]
        .concat();
        Ok((
            opening.into(),
            Arc::new(Upload { parts, closing: format!("\r\n--{boundary}--\r\n").into() }),
        ))
    }
}

/// As browsers do it, and for the backslash, which some servers take for an escape.
fn quoted(name: &str) -> String {
    let escape = |c: char| match c {
        '"' | '\\' | '\0'..' ' => format!("%{:02X}", c as u8),
        _ => c.into(),
    };
    name.chars().map(escape).collect()
}
