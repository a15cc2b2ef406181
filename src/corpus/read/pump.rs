//! Reads a pipe on a separate thread. A read from a pipe can block for ever, and a job that has
//! failed must be able to report that without waiting for more input.

use std::io::{self, Cursor, Read};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;

use super::block::BLOCK_BYTES;
use super::stream::{PATIENCE, Stream, read_more};

pub(super) struct Pump {
    arrivals: Receiver<io::Result<Vec<u8>>>,
    current: Cursor<Vec<u8>>,
    stopped: Arc<AtomicBool>,
}

impl Pump {
    pub fn new(pipe: impl Read + Send + 'static, stopped: &Arc<AtomicBool>) -> io::Result<Self> {
        let (sender, arrivals) = mpsc::sync_channel(4);
        let mut pipe: Stream = Box::new(pipe);
        thread::Builder::new().spawn(move || {
            loop {
                let mut bytes = Vec::new();
                let read = read_more(&mut pipe, &mut bytes, BLOCK_BYTES / 4);
                let goes_on = matches!(read, Ok(1..));
                if sender.send(read.map(|_| bytes)).is_err() || !goes_on {
                    return;
                }
            }
        })?;
        Ok(Self { arrivals, current: Cursor::default(), stopped: Arc::clone(stopped) })
    }
}

impl Read for Pump {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.current.position() == self.current.get_ref().len() as u64 {
            match self.arrivals.recv_timeout(PATIENCE) {
                Ok(bytes) => self.current = Cursor::new(bytes?),
                Err(RecvTimeoutError::Timeout) if !self.stopped.load(Relaxed) => {}
                Err(_) => return Ok(0),
            }
        }
        self.current.read(buffer)
    }
}
