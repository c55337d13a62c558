//! One attempt's reading of the files. A file that changed ends it before the closing boundary,
//! so the server never gets a whole request with other bytes.

use std::io::{self, Read};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::{fmt, fs};

use bytes::Bytes;
use tokio::task::JoinHandle;

use super::{Part, Stamp, Upload};

const CHUNK: u64 = 512 << 10;

#[derive(Debug)]
pub(crate) struct Unreadable(String);

pub(crate) struct Stream {
    pub length: u64,
    /// The next chunk is read on another thread while this one is sent.
    next: Option<JoinHandle<(Reader, Result<Bytes, Unreadable>)>>,
}

struct Reader {
    upload: Arc<Upload>,
    part: usize,
    open: Option<(io::Take<fs::File>, crc32fast::Hasher)>,
}

impl Stream {
    pub fn open(upload: &Arc<Upload>) -> Result<Self, Unreadable> {
        for part in &upload.parts {
            fs::metadata(&part.path)
                .and_then(|file| part.check(file))
                .map_err(|why| part.blame(why))?;
        }
        let parts = upload.parts.iter().map(|part| part.heading.len() as u64 + part.stamp.length);
        let length = parts.sum::<u64>() + upload.closing.len() as u64;
        Ok(Self {
            length,
            next: Some(Reader { upload: upload.clone(), part: 0, open: None }.spawn()),
        })
    }

    pub fn poll(&mut self, context: &mut Context) -> Poll<Option<io::Result<Bytes>>> {
        let Some(next) = &mut self.next else { return Poll::Ready(None) };
        let read = ready!(Pin::new(next).poll(context));
        self.next = None;
        let (reader, chunk) = read?;
        let chunk = chunk.map_err(io::Error::other)?;
        self.length -= chunk.len() as u64;
        self.next = (self.length > 0).then(|| reader.spawn());
        Poll::Ready(Some(Ok(chunk)))
    }
}

impl Reader {
    fn spawn(mut self) -> JoinHandle<(Self, Result<Bytes, Unreadable>)> {
        tokio::task::spawn_blocking(move || {
            let chunk = self.read();
            (self, chunk)
        })
    }

    fn read(&mut self) -> Result<Bytes, Unreadable> {
        let upload = self.upload.clone();
        let Some(part) = upload.parts.get(self.part) else { return Ok(upload.closing.clone()) };
        self.read_part(part).map_err(|why| part.blame(why))
    }

    fn read_part(&mut self, part: &Part) -> io::Result<Bytes> {
        let mut chunk =
            Vec::with_capacity(part.heading.len() + part.stamp.length.min(CHUNK) as usize);
        let (mut file, mut checksum) = match self.open.take() {
            Some(open) => open,
            None => {
                chunk.extend_from_slice(&part.heading);
                (fs::File::open(&part.path)?.take(part.stamp.length), crc32fast::Hasher::new())
            }
        };
        let count = (&mut file).take(CHUNK).read_to_end(&mut chunk)?;
        checksum.update(&chunk[chunk.len() - count..]);
        if count > 0 && file.limit() > 0 {
            self.open = Some((file, checksum));
            return Ok(chunk.into());
        }
        part.check(file.get_ref().metadata()?)?;
        let checksum = checksum.finalize();
        if file.limit() > 0 || *part.checksum.get_or_init(|| checksum) != checksum {
            return Err(changed());
        }
        self.part += 1;
        Ok(chunk.into())
    }
}

impl Part {
    fn check(&self, file: fs::Metadata) -> io::Result<()> {
        if Stamp::of(file)? == self.stamp { Ok(()) } else { Err(changed()) }
    }

    fn blame(&self, why: io::Error) -> Unreadable {
        Unreadable(format!("{} cannot be sent: {why}", self.label))
    }
}

fn changed() -> io::Error {
    io::Error::other("it changed after the call began")
}

impl fmt::Display for Unreadable {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Unreadable {}
