//! The state file's layout: a hash table whose buckets hold records of any size.
//!
//! It has two levels. The first is small, and is all that most machines use. A record that does
//! not fit there goes to the second, which takes memory only where it has been written.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;

use steadycall_policy::Seconds;

use super::{Key, Record};

/// More than the largest record.
const BUCKET_SIZE: usize = 32 << 10;
/// Most buckets use less than this, so the rest is read only when it is needed.
const FIRST_READ: usize = 4 << 10;
/// The buckets of each level.
const LEVELS: [Range<u64>; 2] = [0..16, 16..528];
pub(super) const LARGEST_FILE: u64 = LEVELS[1].end * BUCKET_SIZE as u64;

/// An entry is its record's length, its key's number, and its record. A length of zero ends a
/// bucket.
const LENGTH_SIZE: usize = 2;
const HEADER_SIZE: usize = LENGTH_SIZE + 8;

struct Bucket {
    start: u64,
    /// Whole entries, the least recently used first.
    bytes: Vec<u8>,
    /// Where they first differ from the file.
    changed_from: Option<usize>,
}

/// Changes a record, which starts as `blank` if the table has none with that key.
pub(super) fn update<T>(
    file: &File,
    blank: Record,
    now: Seconds,
    change: impl FnOnce(&mut Record) -> T,
) -> io::Result<(T, Record)> {
    let number = blank.key.number();
    let read =
        |level: &Range<u64>| Bucket::read(file, level.start + number % (level.end - level.start));
    let mut bucket = read(&LEVELS[0])?;
    let mut found = bucket.take(number);
    let mut second = None;
    if found.is_none() {
        found = second.insert(read(&LEVELS[1])?).take(number);
    }
    let is_in_second = found.is_some() && second.is_some();
    let mut record = found.filter(|record| record.key == blank.key).unwrap_or(blank);
    let result = change(&mut record);

    let encoded = record.encode();
    if !is_in_second && bucket.make_room(encoded.len(), now) {
        bucket.push(number, &encoded);
    } else {
        let mut second = second.map_or_else(|| read(&LEVELS[1]), Ok)?;
        second.make_room(encoded.len(), now);
        second.evict_until_it_fits(encoded.len());
        second.push(number, &encoded);
        second.write(file)?;
    }
    bucket.write(file)?;
    Ok((result, record))
}

pub(super) fn list(
    file: &File,
    is_chosen: impl Fn(Key) -> bool,
    reset: bool,
) -> io::Result<Vec<Record>> {
    let mut records = Vec::new();
    for index in 0..LEVELS[1].end {
        let mut bucket = Bucket::read(file, index)?;
        bucket.retain(|entry| {
            let chosen = Record::decode(&entry[HEADER_SIZE..]).filter(|it| is_chosen(it.key));
            let is_kept = chosen.is_none() || !reset;
            records.extend(chosen);
            is_kept
        });
        bucket.write(file)?;
    }
    Ok(records)
}

impl Bucket {
    fn read(mut file: &File, index: u64) -> io::Result<Self> {
        let start = index * BUCKET_SIZE as u64;
        let mut bytes = Vec::with_capacity(FIRST_READ);
        file.seek(SeekFrom::Start(start))?;
        file.take(FIRST_READ as u64).read_to_end(&mut bytes)?;
        let used = |bytes: &[u8]| entries(bytes).last().map_or(0, |entry| entry.end);
        if bytes.len() == FIRST_READ && !bytes[used(&bytes)..].starts_with(&[0; LENGTH_SIZE]) {
            file.take((BUCKET_SIZE - FIRST_READ) as u64).read_to_end(&mut bytes)?;
        }
        bytes.truncate(used(&bytes));
        Ok(Self { start, bytes, changed_from: None })
    }

    fn write(&self, mut file: &File) -> io::Result<()> {
        let Some(from) = self.changed_from else { return Ok(()) };
        file.seek(SeekFrom::Start(self.start + from as u64))?;
        file.write_all(&[&self.bytes[from..], &[0; LENGTH_SIZE]].concat())
    }

    /// Removes the entry with this number, and gives its record unless that is damaged.
    fn take(&mut self, number: u64) -> Option<Record> {
        let has_number = |entry: &Range<usize>| {
            self.bytes[entry.start + LENGTH_SIZE..].starts_with(&number.to_le_bytes())
        };
        let entry = entries(&self.bytes).find(has_number)?;
        let record = Record::decode(&self.bytes[entry.start + HEADER_SIZE..entry.end]);
        self.remove(entry);
        record
    }

    fn push(&mut self, number: u64, record: &[u8]) {
        if self.fits(record.len()) {
            self.changed_from.get_or_insert(self.bytes.len());
            self.bytes.extend((record.len() as u16).to_le_bytes());
            self.bytes.extend(number.to_le_bytes());
            self.bytes.extend(record);
        }
    }

    fn fits(&self, length: usize) -> bool {
        self.bytes.len() + HEADER_SIZE + length + LENGTH_SIZE <= BUCKET_SIZE
    }

    /// Removes the oldest records while they are expired or damaged. Returns whether a record of
    /// this length then fits.
    fn make_room(&mut self, length: usize, now: Seconds) -> bool {
        while let Some(oldest) = self.oldest().filter(|_| !self.fits(length)) {
            let record = Record::decode(&self.bytes[HEADER_SIZE..oldest.end]);
            if record.is_some_and(|it| it.governor.status(it.governor_time(now)).is_some()) {
                break;
            }
            self.remove(oldest);
        }
        self.fits(length)
    }

    fn evict_until_it_fits(&mut self, length: usize) {
        while let Some(oldest) = self.oldest().filter(|_| !self.fits(length)) {
            self.remove(oldest);
        }
    }

    fn oldest(&self) -> Option<Range<usize>> {
        entries(&self.bytes).next()
    }

    fn retain(&mut self, mut is_kept: impl FnMut(&[u8]) -> bool) {
        let all: Vec<_> = entries(&self.bytes).collect();
        for entry in all.into_iter().rev() {
            if !is_kept(&self.bytes[entry.clone()]) {
                self.remove(entry);
            }
        }
    }

    fn remove(&mut self, entry: Range<usize>) {
        self.changed_from = Some(self.changed_from.map_or(entry.start, |at| at.min(entry.start)));
        self.bytes.drain(entry);
    }
}

/// Where each whole entry lies.
fn entries(bytes: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let entry_at = |start: usize| {
        let length = u16::from_le_bytes(*bytes[start..].first_chunk()?);
        let end = start + HEADER_SIZE + usize::from(length);
        (length > 0 && end <= bytes.len().min(BUCKET_SIZE - LENGTH_SIZE)).then_some(start..end)
    };
    std::iter::successors(entry_at(0), move |entry| entry_at(entry.end))
}
