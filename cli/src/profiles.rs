//! `steadycall profiles`.

use std::process::ExitCode;

use steadycall::Error;
use steadycall::config::load_profile;
use steadycall_policy::Profile;

use crate::{report, table};

#[derive(clap::Args)]
pub struct Args {
    /// Print this profile, or check this .toml file.
    name: Option<String>,
}

pub fn run(args: Args) -> Result<ExitCode, Error> {
    let profiles = Profile::built_in().filter_map(|(name, _)| Profile::named(name));
    let text = match args.name {
        Some(name) => load_profile(&name)?.1.into_owned(),
        None => table::render(
            ["Profile", "Picked for", "Token in", "Writes protected by"],
            4,
            profiles.map(|it| row(&it)),
        ),
    };
    Ok(report::success(text.as_bytes()))
}

fn row(Profile { name, hosts, token, writes, .. }: &Profile) -> [String; 4] {
    let header = writes.honours_key.then(|| writes.key_header.clone());
    let directive = writes.key_directive.as_ref().map(|directive| format!("@{}", directive.name));
    let variables = writes.key_variables.iter().map(|path| format!("${path}"));
    let ways: Vec<_> = header.into_iter().chain(directive).chain(variables).collect();
    let listed = |items: &[String]| if items.is_empty() { "-".into() } else { items.join(", ") };
    [name.clone(), listed(hosts), token.header.clone(), listed(&ways)]
}
