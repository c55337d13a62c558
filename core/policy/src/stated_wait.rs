//! Reads how long the server asked us to wait.

use http::HeaderMap;

use crate::Seconds;
use crate::headers::{http_date, number, texts};
use crate::profile::Waits;
use crate::quota::{Stated, quotas};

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
    pub fn read(
        headers: &HeaderMap,
        waits: &Waits,
        throttled: bool,
        unix_now: Seconds,
    ) -> Option<Self> {
        let server_now = texts(headers, "date").find_map(http_date).unwrap_or(unix_now);
        let retry_after = texts(headers, "retry-after")
            .filter_map(|text| number(text).or_else(|| Some(http_date(text)? - server_now)));
        if let Some(seconds) = longest(retry_after) {
            return Some(Self::Exactly(seconds));
        }
        let quotas = quotas(headers, waits, server_now);
        let any_spent = quotas.iter().any(Stated::is_spent);
        let binding = quotas.iter().filter(|quota| {
            if any_spent {
                quota.is_spent()
            } else {
                // A service with a wait of its own also throttles while its quota lasts.

                throttled
                    && waits.default.is_none()
                    && (quotas.len() == 1 || quota.remaining.is_none())
            }
        });
        longest(binding.map(|quota| quota.reset)).map(Self::AtLeast)
    }
}

pub(crate) fn longest(waits: impl Iterator<Item = Seconds>) -> Option<Seconds> {
    waits.filter(|wait| *wait > 0.0).max_by(f64::total_cmp)
}

#[cfg(test)]
mod tests {
    use super::StatedWait::{AtLeast, Exactly};
    use super::*;

    const NOW: f64 = 1_700_000_000.0;

    fn read(lines: &'static str, throttled: bool) -> Option<StatedWait> {
        let pairs = lines.lines().map(|line| line.split_once(": ").unwrap());
        let headers = pairs.map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
        StatedWait::read(&headers.collect(), &Waits::default(), throttled, NOW)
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
