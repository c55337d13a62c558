//! Reads profiles: the built-in ones, and users' own.

use std::sync::{Arc, OnceLock};

use toml::{Table, Value};

use super::{Profile, fits};

/// Each one's name and text.
const BUILT_IN: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/profiles.rs"));
const BASE: &str = "generic";

impl Profile {
    pub fn built_in() -> impl Iterator<Item = (&'static str, &'static str)> {
        BUILT_IN.iter().copied()
    }

    pub fn named(name: &str) -> Option<Arc<Self>> {
        static PARSED: [OnceLock<Arc<Profile>>; BUILT_IN.len()] =
            [const { OnceLock::new() }; BUILT_IN.len()];
        let index = BUILT_IN.iter().position(|(known, _)| *known == name)?;
        let parse = || Self::parse(BUILT_IN[index].1, name).expect("built-in profiles are tested");
        Some(PARSED[index].get_or_init(|| Arc::new(parse())).clone())
    }

    pub fn for_host(host: &str) -> Arc<Self> {
        let host = host.trim_end_matches('.');
        // Parsing them all would cost a short-lived process more than its call.
        let ending = host.rmatch_indices('.').nth(1).map_or(host, |(dot, _)| &host[dot + 1..]);
        let likely = Self::built_in().filter(|(_, text)| text.contains(ending));
        let mut profiles = likely.filter_map(|(name, _)| Self::named(name));
        let claims = |profile: &Arc<Self>| profile.hosts.iter().any(|pattern| fits(pattern, host));
        profiles.find(claims).unwrap_or_else(Self::generic)
    }

    /// This profile, or the variant of it that serves the path.
    pub fn for_path(self: Arc<Self>, path: &str) -> Arc<Self> {
        let variant = self.variants.iter().find(|it| it.paths.iter().any(|own| fits(own, path)));
        variant.and_then(|variant| Self::named(&variant.profile)).unwrap_or(self)
    }

    pub fn generic() -> Arc<Self> {
        Self::named(BASE).expect("it is built in")
    }

    /// `name` is for a profile that gives none.
    pub fn parse(text: &str, name: &str) -> Result<Self, String> {
        let profile: Self = settings(text, name)?.try_into().map_err(one_line)?;
        let times = [profile.waits.default, profile.waits.in_payload, profile.writes.key_lifetime];
        if times.into_iter().flatten().any(|seconds| !seconds.is_finite() || seconds < 0.0) {
            return Err("waits and key_lifetime must be numbers of seconds, not negative".into());
        }
        let is_built_in = |name: &String| Self::built_in().any(|(known, _)| known == name);
        if !profile.variants.iter().all(|variant| is_built_in(&variant.profile)) {
            return Err("a variant must name a built-in profile".into());
        }
        Ok(profile)
    }
}

/// A file's settings, over those of the built-in profile that it extends.
fn settings(text: &str, name: &str) -> Result<Table, String> {
    let mut own: Table = text.parse().map_err(|why: toml::de::Error| {
        let line = why.span().map_or(1, |span| {
            text.bytes().take(span.start).filter(|byte| *byte == b'\n').count() + 1
        });
        format!("line {line}: {}", why.message())
    })?;
    if BUILT_IN.contains(&(BASE, text)) {
        return Ok(own);
    }
    let base = own.remove("extends").unwrap_or(BASE.into());
    let base = Profile::built_in().find(|(name, _)| base.as_str() == Some(name));
    let (base_name, base_text) = base.ok_or("extends must name a built-in profile")?;
    let mut all = settings(base_text, base_name)?;
    all.insert("name".into(), name.into());
    all.insert("hosts".into(), Value::Array(Vec::new()));
    all.insert("variants".into(), Value::Array(Vec::new()));
    for (key, value) in own {
        match (all.get_mut(&key), value) {
            (Some(Value::Table(section)), Value::Table(own)) => section.extend(own),
            (_, value) => drop(all.insert(key, value)),
        }
    }
    Ok(all)
}

fn one_line(why: toml::de::Error) -> String {
    why.to_string().split_whitespace().collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_built_in_profile_parses_under_its_name_and_is_picked_by_its_hosts() {
        for (name, _) in Profile::built_in() {
            let profile = Profile::named(name).unwrap();
            assert_eq!(profile.name, name);
            for host in &profile.hosts {
                assert_eq!(Profile::for_host(&host.replace('*', "shop")).name, name);
            }
        }
    }

    #[test]
    fn only_a_true_subdomain_selects_a_profile() {
        assert_eq!(Profile::for_host("shop.prynt.pl.").name, "prynt");
        assert_eq!(Profile::for_host("notprynt.pl").name, "generic");
        assert_eq!(Profile::for_host("shop.prynt.pl.example.com").name, "generic");
    }
}
