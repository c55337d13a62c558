//! Looks, at memory speed, for the two things that a stock parser lets through: nesting beyond
//! our limit, and integers too long for a float. It does not check that the text is JSON.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x64};

#[derive(Debug, Default, PartialEq)]
pub struct Scan {
    pub too_deep: bool,
    /// Integers of 16 digits or more, with their sign. Every shorter one fits a float.
    pub long_integers: Vec<Range<usize>>,
}

pub fn scan(text: &str, max_depth: usize) -> Scan {
    let mut scanner =
        Scanner { text: text.as_bytes(), max_depth: max_depth as i64, ..Scanner::default() };
    dispatch!(Level::new(), simd => scanner.run(simd));
    scanner.found
}

/// Works on 64 bytes at a time; in each mask, bit `n` stands for the block's byte `n`.
#[derive(Default)]
struct Scanner<'a> {
    text: &'a [u8],
    max_depth: i64,
    found: Scan,
    depth: i64,
    /// All ones when the last block ended inside a string.
    in_string: u64,
    /// One when the last block ended with a backslash that escapes this block's first byte.
    escape: u64,
    last_digits: u64,
}

impl Scanner<'_> {
    #[inline(always)]
    fn run<S: Simd>(&mut self, simd: S) {
        let (blocks, rest) = self.text.as_chunks::<64>();
        for (index, block) in blocks.iter().enumerate() {
            self.block(u8x64::from_slice(simd, block), index * 64);
        }
        let mut last = [b' '; 64];
        last[..rest.len()].copy_from_slice(rest);
        self.block(u8x64::from_slice(simd, &last), blocks.len() * 64);
    }

    #[inline(always)]
    fn block<S: Simd>(&mut self, bytes: u8x64<S>, offset: usize) {
        let quotes = bytes.simd_eq(b'"').to_bitmask();
        let outside = !self.strings(quotes, bytes.simd_eq(b'\\').to_bitmask());
        // Square and curly brackets differ in this bit alone.
        let folded = bytes | 0x20;
        let opens = folded.simd_eq(b'{').to_bitmask() & outside;
        self.nest(opens, folded.simd_eq(b'}').to_bitmask() & outside);

        let digits = (bytes - b'0').simd_lt(10).to_bitmask() & outside;
        // Sixteen digits in a row always fill an aligned group of eight.
        let has_eight =
            |mask: u64| (!mask).wrapping_sub(u64::MAX / 255) & mask & (u64::MAX / 255) << 7 != 0;
        if has_eight(digits) || self.last_digits >> 56 == 0xff {
            self.long_runs(digits, offset);
        }
        self.last_digits = digits;
    }

    /// The bytes that lie inside strings.
    #[inline(always)]
    fn strings(&mut self, quotes: u64, backslashes: u64) -> u64 {
        let mut escaped = std::mem::take(&mut self.escape);
        let mut escaping = backslashes & !escaped;
        while escaping != 0 {
            let first = escaping.isolate_lowest_one();
            escaped |= first << 1;
            self.escape = first >> 63;
            escaping &= !(first | first << 1);
        }
        let parity =
            [1, 2, 4, 8, 16, 32].iter().fold(quotes & !escaped, |bits, by| bits ^ bits << by);
        let inside = parity ^ self.in_string;
        self.in_string = (inside >> 63).wrapping_neg();
        inside
    }

    #[inline(always)]
    fn nest(&mut self, opens: u64, closes: u64) {
        let rise = |within: u64| {
            i64::from((opens & within).count_ones()) - i64::from((closes & within).count_ones())
        };
        if self.depth + 64 > self.max_depth && !self.found.too_deep {
            self.found.too_deep =
                (0..64).any(|cut| self.depth + rise(u64::MAX >> cut) > self.max_depth);
        }
        self.depth += rise(u64::MAX);
    }

    /// Visits each run of digits whose sixteenth falls in this block.
    #[inline(always)]
    fn long_runs(&mut self, digits: u64, offset: usize) {
        let both = u128::from(digits) << 64 | u128::from(self.last_digits);
        let runs = [1, 2, 4, 8].iter().fold(both, |bits, by| bits & bits << by);
        let mut sixteenths = ((runs & !(runs << 1)) >> 64) as u64;
        while sixteenths != 0 {
            let start = offset + sixteenths.trailing_zeros() as usize - 15;
            self.found.long_integers.extend(integer_at(self.text, start));
            sixteenths &= sixteenths - 1;
        }
    }
}

/// The whole integer, unless these digits are part of a float or stand where no value may.
fn integer_at(text: &[u8], digits: usize) -> Option<Range<usize>> {
    let start = digits - usize::from(text[..digits].ends_with(b"-"));
    if !matches!(text[..start].trim_ascii_end().last(), None | Some(b':' | b',' | b'[')) {
        return None;
    }
    let end = digits + text[digits..].iter().take_while(|byte| byte.is_ascii_digit()).count();
    let ends_value =
        matches!(text[end..].trim_ascii_start().first(), None | Some(b',' | b']' | b'}'));
    (ends_value && text[digits] != b'0').then_some(start..end)
}

#[cfg(test)]
mod tests {
    use super::scan;

    /// Slides each text across block boundaries.
    fn at_every_offset(text: &str) -> impl Iterator<Item = String> {
        (0..130).map(move |spaces| " ".repeat(spaces) + text)
    }

    #[test]
    fn brackets_in_strings_are_not_nesting() {
        for text in at_every_offset(r#"{"]]\"]\\":[{"[[[[":[]},[[]]],"\\\"{{{{{":1}"#) {
            assert!(!scan(&text, 4).too_deep, "{text}");
            assert!(scan(&text, 3).too_deep, "{text}");
        }
    }

    #[test]
    fn long_integers_are_told_from_floats_and_strings() {
        let huge = "7".repeat(150);
        let text = format!(
            r#"[1234567890123456,123456789012345,"1234567890123456",0.12345678901234567,
                1234567890123456.5,1e-1234567890123456,{{"a": -9007199254740993 }},{huge}]"#
        );
        for text in at_every_offset(&text) {
            let found: Vec<_> =
                scan(&text, 9).long_integers.into_iter().map(|at| &text[at]).collect();
            assert_eq!(found, ["1234567890123456", "-9007199254740993", &huge]);
        }
    }
}
