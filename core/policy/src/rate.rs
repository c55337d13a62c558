//! A number of calls in a period, written as `50/10s`.

use std::str::FromStr;

use serde::Deserialize;

use crate::Seconds;

#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
#[serde(try_from = "String")]
pub struct Rate {
    pub calls: f64,
    pub period: Seconds,
}

impl Rate {
    /// The time between evenly spread calls.
    pub fn gap(self) -> Seconds {
        self.period / self.calls
    }
}

impl FromStr for Rate {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let positive =
            |text: &str| text.trim().parse().ok().filter(|n: &f64| (1e-6..1e12).contains(n));
        let read = || {
            let (calls, period) = text.split_once('/')?;
            let (count, unit) = period.split_at(period.find(char::is_alphabetic)?);
            let unit = match unit.trim() {
                "ms" => 0.001,
                "s" => 1.0,
                "m" | "min" => 60.0,
                "h" => 3600.0,
                "d" => 86400.0,
                _ => return None,
            };
            let count = if count.trim().is_empty() { 1.0 } else { positive(count)? };
            Some(Self { calls: positive(calls)?, period: count * unit })
        };
        read().ok_or("a rate is calls over a period in ms, s, min, h or d, such as 50/10s")
    }
}

impl TryFrom<String> for Rate {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

#[cfg(test)]
mod tests {
    use super::Rate;

    #[test]
    fn rates_are_read_or_refused() {
        assert_eq!("50/10s".parse(), Ok(Rate { calls: 50.0, period: 10.0 }));
        assert_eq!("2.5 / min".parse(), Ok(Rate { calls: 2.5, period: 60.0 }));
        assert_eq!("1/500ms".parse(), Ok(Rate { calls: 1.0, period: 0.5 }));
        for bad in ["50", "50/10", "0/s", "-1/s", "1/0s", "NaN/s", "1/week"] {
            assert!(bad.parse::<Rate>().is_err(), "{bad}");
        }
    }
}
