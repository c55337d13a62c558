//! Reads what a reply says of the caller's allowance.

use http::HeaderMap;

use crate::Seconds;
use crate::headers::{http_date, number, texts};
use crate::profile::Waits;

/// Pairs of headers that give a quota's remainder and its reset.
const QUOTA_HEADERS: [(&str, &str); 3] = [
    ("x-rate-limit-remaining", "x-rate-limit-reset"),
    ("x-ratelimit-remaining", "x-ratelimit-reset"),
    ("ratelimit-remaining", "ratelimit-reset"),
];

/// So many calls are left, until so long from now.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Quota<Count = f64> {
    pub remaining: Count,
    pub reset: Seconds,
}

impl Quota {
    /// The quota that binds first: of those with the least left, the last to be renewed.
    pub fn read(headers: &HeaderMap, waits: &Waits, unix_now: Seconds) -> Option<Self> {
        // Most replies have none, and this is cheaper than looking for each name.
        headers.keys().find(|name| name.as_str().contains("rate") || !waits.quotas.is_empty())?;
        // `Date` drops the fraction of a second. Our clock has it, if the two agree.
        let date = texts(headers, "date").find_map(http_date);
        let server_now = date.filter(|date| *date != unix_now.floor()).unwrap_or(unix_now);
        let counted = quotas(headers, waits, server_now).into_iter().filter_map(|quota| {
            let remaining = quota.remaining.filter(|left| *left >= 0.0)?;
            Some(Self { remaining, reset: quota.reset.max(0.0) })
        });
        counted.min_by(|a, b| a.remaining.total_cmp(&b.remaining).then(b.reset.total_cmp(&a.reset)))
    }
}

/// A service may give a reset alone.
pub(crate) type Stated = Quota<Option<f64>>;

impl Stated {
    pub(crate) fn is_spent(&self) -> bool {
        self.remaining.is_some_and(|remaining| remaining < 1.0)
    }
}

pub(crate) fn quotas(headers: &HeaderMap, waits: &Waits, server_now: Seconds) -> Vec<Stated> {
    let common = QUOTA_HEADERS.iter().map(|&(remaining, reset)| (remaining, reset, false));
    let own = waits.quotas.iter().map(|own| (&*own.remaining, &*own.reset, own.in_milliseconds));
    let paired = common.chain(own).filter_map(|(remaining, reset, in_milliseconds)| {
        let until = |text| {
            if in_milliseconds {
                Some(number(text)? / 1000.0)
            } else {
                until_reset(text, server_now)
            }
        };
        Some(Quota {
            reset: texts(headers, reset).find_map(until)?,
            remaining: texts(headers, remaining).find_map(number),
        })
    });
    let structured = texts(headers, "ratelimit").flat_map(structured_quotas);
    paired.chain(structured).chain(texts(headers, "ratelimit").filter_map(draft_7_quota)).collect()
}

/// The IETF draft's `"name";r=0;t=12`.
fn structured_quotas(text: &str) -> Vec<Stated> {
    let list: sfv::List = sfv::Parser::new(text).parse().unwrap_or_default();
    let quota = |entry: &sfv::ListEntry| {
        let sfv::ListEntry::Item(item) = entry else { return None };
        let parameter = |key: &str| Some(i64::from(item.params.get(key)?.as_integer()?) as f64);
        Some(Quota { remaining: parameter("r"), reset: parameter("t")? })
    };
    list.iter().filter_map(quota).collect()
}

/// Its seventh draft's `limit=100, remaining=0, reset=12`.
fn draft_7_quota(text: &str) -> Option<Stated> {
    let members: sfv::Dictionary = sfv::Parser::new(text).parse().ok()?;
    let member = |key: &str| {
        let sfv::ListEntry::Item(item) = members.get(key)? else { return None };
        Some(i64::from(item.bare_item.as_integer()?) as f64)
    };
    Some(Quota { remaining: member("remaining"), reset: member("reset")? })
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
