//! Reads how long the server asked us to wait.

use std::time::UNIX_EPOCH;

use http::HeaderMap;

use crate::Seconds;

/// Pairs of headers that give a quota's remainder and its reset.
const QUOTA_HEADERS: [(&str, &str); 3] = [
    ("x-rate-limit-remaining", "x-rate-limit-reset"),
    ("x-ratelimit-remaining", "x-ratelimit-reset"),
    ("ratelimit-remaining", "ratelimit-reset"),
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum StatedWait {
    /// `Retry-After`: it replaces the backoff.
    Exactly(Seconds),
    /// A quota's reset: a floor under the backoff.
    AtLeast(Seconds),
}

impl StatedWait {
    pub fn seconds(self) -> Seconds {
        let (Self::Exactly(seconds) | Self::AtLeast(seconds)) = self;
        seconds
    }

    /// `unix_now` stands in for the reply's `Date` when it has none.
    pub fn read(headers: &HeaderMap, throttled: bool, unix_now: Seconds) -> Option<Self> {
        let server_now = texts(headers, "date").find_map(http_date).unwrap_or(unix_now);
        let retry_after = texts(headers, "retry-after")
            .filter_map(|text| number(text).or_else(|| Some(http_date(text)? - server_now)));
        if let Some(seconds) = longest(retry_after) {
            return Some(Self::Exactly(seconds));
        }
        let quotas = quotas(headers, server_now);
        let any_spent = quotas.iter().any(Quota::is_spent);
        let binding = quotas.iter().filter(|quota| match any_spent {
            true => quota.is_spent(),
            false => throttled && (quotas.len() == 1 || quota.remaining.is_none()),
        });
        longest(binding.map(|quota| quota.reset)).map(Self::AtLeast)
    }
}

struct Quota {
    remaining: Option<f64>,
    reset: Seconds,
}

impl Quota {
    fn is_spent(&self) -> bool {
        self.remaining.is_some_and(|remaining| remaining < 1.0)
    }
}

fn quotas(headers: &HeaderMap, server_now: Seconds) -> Vec<Quota> {
    let paired = QUOTA_HEADERS.iter().filter_map(|(remaining, reset)| {
        Some(Quota {
            reset: texts(headers, reset).find_map(|text| until_reset(text, server_now))?,
            remaining: texts(headers, remaining).find_map(number),
        })
    });
    paired.chain(texts(headers, "ratelimit").flat_map(structured_quotas)).collect()
}

/// The IETF draft's `"name";r=0;t=12`.
fn structured_quotas(text: &str) -> Vec<Quota> {
    let list: sfv::List = sfv::Parser::new(text).parse().unwrap_or_default();
    let quota = |entry: &sfv::ListEntry| {
        let sfv::ListEntry::Item(item) = entry else { return None };
        let parameter = |key: &str| Some(i64::from(item.params.get(key)?.as_integer()?) as f64);
        Some(Quota { remaining: parameter("r"), reset: parameter("t")? })
    };
    list.iter().filter_map(quota).collect()
}

/// Services put three units under the same header names; their sizes cannot be confused.
fn until_reset(text: &str, server_now: Seconds) -> Option<Seconds> {
    Some(match number(text) {
        Some(epoch_ms) if epoch_ms >= 1e12 => epoch_ms / 1000.0 - server_now,
        Some(epoch) if epoch >= 1e9 => epoch - server_now,
        Some(relative) => relative,
        None => http_date(text)? - server_now,
    })
}

fn longest(waits: impl Iterator<Item = Seconds>) -> Option<Seconds> {
    waits.filter(|wait| *wait > 0.0).max_by(f64::total_cmp)
}

fn texts<'a>(headers: &'a HeaderMap, name: &str) -> impl Iterator<Item = &'a str> {
    headers.get_all(name).into_iter().filter_map(|value| value.to_str().ok()).map(str::trim)
}

fn number(text: &str) -> Option<f64> {
    text.parse().ok().filter(|number: &f64| number.is_finite())
}

fn http_date(text: &str) -> Option<Seconds> {
    Some(httpdate::parse_http_date(text).ok()?.duration_since(UNIX_EPOCH).ok()?.as_secs_f64())
}

#[cfg(test)]
mod tests {
    use super::StatedWait::{AtLeast, Exactly};
    use super::*;

    const NOW: f64 = 1_700_000_000.0;

    fn read(lines: &'static str, throttled: bool) -> Option<StatedWait> {
        let pairs = lines.lines().map(|line| line.split_once(": ").unwrap());
        let headers = pairs.map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
        StatedWait::read(&headers.collect(), throttled, NOW)
    }

    #[test]
    fn retry_after_outranks_resets_unless_unreadable() {
        assert_eq!(read("retry-after: 2\nratelimit: \"a\";r=0;t=9", true), Some(Exactly(2.0)));
        assert_eq!(read("retry-after: 0\nratelimit: \"a\";r=0;t=9", true), Some(AtLeast(9.0)));
        for unreadable in ["retry-after: NaN", "retry-after: inf", "retry-after: -3"] {
            assert_eq!(read(unreadable, true), None);
        }
    }

    #[test]
    fn resets_come_in_three_units() {
        for header in [
            "x-ratelimit-reset: 7",
            "x-ratelimit-reset: 1700000007",
            "x-rate-limit-reset: 1700000007000",
            "date: Thu, 01 Jan 2015 00:00:00 GMT\nx-ratelimit-reset: 1420070407",
        ] {
            assert_eq!(read(header, true), Some(AtLeast(7.0)), "{header}");
            assert_eq!(read(header, false), None, "{header}");
        }
    }

    #[test]
    fn only_spent_quotas_count_among_several() {
        let several = "ratelimit: \"s\";r=0;t=2, \"day\";r=5;t=900\nratelimit: \"m\";r=0;t=4";
        assert_eq!(read(several, false), Some(AtLeast(4.0)));
        assert_eq!(read("ratelimit: \"s\";r=1;t=2, \"day\";r=5;t=900", true), None);
    }
}
