//! One thread's scratch state. Texts are queued in a window, and resolved a window at a time, so
//! that short texts get the same long loops as one long text.

use std::cell::Cell;

use super::cache::Cache;
use super::resolve::Resolver;
use super::{Flow, Model, Sink};
use crate::interrupt::{self, STRETCH};
use crate::merge::{self, Merger};
use crate::simd::Cpu;
use crate::split::window::{MAX_PIECE, Window};
use crate::split::{Splitter, with_prefix_space};
use crate::stages::{Stage, timed};
use crate::tables::NO_ID;

/// A thread keeps a cache for this many tokenizers, and forgets the one least recently used.
const CACHES_KEPT: usize = 4;

/// Empty texts never fill a window, so this many marks count as filling it.
const MAX_MARKS: usize = 4096;

/// A mark takes about as long as this many bytes of text.
const MARK_COST: usize = 16;

thread_local! {
    static IDLE: Cell<Option<Box<Encoder>>> = const { Cell::new(None) };
}

/// Something that comes between two pieces.
#[derive(Clone, Copy)]
pub(crate) enum Mark {
    Id(u32),
    EndOfText,
}

pub(crate) struct Encoder {
    cpu: Cpu,
    window: Window,
    /// Each with the number of the window's pieces that come before it.
    marks: Vec<(usize, Mark)>,
    resolver: Box<Resolver>,
    merger: Merger,
    /// Each with its model's serial number and its size limit. The first is in use.
    caches: Vec<((u64, usize), Cache)>,
}

impl Encoder {
    pub(super) fn new(cpu: Cpu) -> Self {
        let (window, marks, merger, caches) = Default::default();
        Self { cpu, window, marks, resolver: bytemuck::zeroed_box(), merger, caches }
    }

    /// Lends this thread's encoder, ready for `model`. It is taken out of its cell meanwhile, so a
    /// call from within `work`, as by a signal handler, just gets another.
    #[inline]
    pub fn with<R>(model: &Model, cache_bytes: usize, work: impl FnOnce(&mut Self) -> R) -> R {
        let idle = IDLE.try_with(Cell::take).ok().flatten();
        let mut encoder = idle.unwrap_or_else(|| Box::new(Self::new(Cpu::fastest())));
        encoder.select_cache(model, cache_bytes);
        encoder.discard();
        let result = work(&mut encoder);
        // This fails only while the thread is ending, when there is no reason to keep anything.
        let _ = IDLE.try_with(|idle| idle.set(Some(encoder)));
        result
    }

    #[inline]
    pub(super) fn select_cache(&mut self, model: &Model, cache_bytes: usize) {
        let wanted = (model.serial, cache_bytes);
        match self.caches.iter().position(|(owner, _)| *owner == wanted) {
            Some(0) => {}
            Some(at) => self.caches[..=at].rotate_right(1),
            None => {
                self.caches.truncate(CACHES_KEPT - 1);
                self.caches.insert(0, (wanted, Cache::new(cache_bytes)));
            }
        }
    }

    /// Forgets whatever is queued.
    pub fn discard(&mut self) {
        self.window.clear();
        self.marks.clear();
    }

    pub fn queue_mark(&mut self, model: &Model, mark: Mark, sink: &mut dyn Sink) -> Flow {
        self.marks.push((self.window.pieces(), mark));
        if self.marks.len() < MAX_MARKS { Ok(()) } else { self.flush(model, sink) }
    }

    /// Queues text that is normalized and has no added tokens.
    pub(super) fn queue_plain(&mut self, model: &Model, text: &str, sink: &mut dyn Sink) -> Flow {
        let Splitter::Grammar { grammar, prefix_space } = model.splitter else {
            let mut queue = |piece: &str, _, _| self.queue_piece(model, piece.as_bytes(), sink);
            return model.splitter.for_each_piece(text, &mut queue);
        };
        if prefix_space && !text.is_empty() && !text.starts_with(' ') {
            return self.queue_plain(model, &with_prefix_space(text)?, sink);
        }
        let mut rest = text;
        while !rest.is_empty() {
            let (len, long_len) =
                timed(Stage::Split, || grammar.fill(self.cpu, rest, &mut self.window));
            if long_len > 0 {
                self.queue_piece(model, &rest.as_bytes()[len..len + long_len], sink)?;
            } else if self.window.is_full() {
                self.flush(model, sink)?;
            }
            rest = &rest[len + long_len..];
        }
        Ok(())
    }

    pub fn queue_piece(&mut self, model: &Model, piece: &[u8], sink: &mut dyn Sink) -> Flow {
        if piece.len() > MAX_PIECE {
            self.flush(model, sink)?;
            return self.encode_long_piece(model, piece, sink);
        }
        self.window.push(piece);
        if self.window.is_full() { self.flush(model, sink) } else { Ok(()) }
    }

    /// Resolves all that is queued, and passes it to `sink`.
    pub fn flush(&mut self, model: &Model, sink: &mut dyn Sink) -> Flow {
        interrupt::poll(self.window.len() + MARK_COST * self.marks.len())?;
        let cache = &mut self.caches[0].1;
        self.resolver.resolve(self.cpu, model, &self.window, cache, &mut self.merger)?;
        self.window.clear();
        timed(Stage::Output, || {
            let (ids, mut done) = (self.resolver.ids(), 0);
            for (pieces, mark) in self.marks.drain(..) {
                let end = self.resolver.ids_before(pieces);
                sink.ids(&ids[std::mem::replace(&mut done, end)..end])?;
                match mark {
                    Mark::Id(id) => sink.ids(&[id])?,
                    Mark::EndOfText => sink.end_of_text()?,
                }
            }
            sink.ids(&ids[done..])
        })
    }

    #[cold]
    fn encode_long_piece(&mut self, model: &Model, piece: &[u8], sink: &mut dyn Sink) -> Flow {
        let (tokens, tables) = (model.tokens(), &model.tables);
        if let Some(id) = tables.long_piece_id(tokens, piece) {
            return sink.ids(&[id]);
        }
        let mut symbols = merge::long::merge(self.cpu, (tokens, tables), &mut self.merger, piece)?;
        if tables.ids.lacks_bytes() && symbols.iter().any(|&symbol| tables.ids.id(symbol) == NO_ID)
        {
            return sink.ids(&model.merge_plainly(piece)?);
        }
        symbols.chunks_mut(STRETCH).try_for_each(|ids| {
            interrupt::poll(ids.len())?;
            ids.iter_mut().for_each(|symbol| *symbol = tables.ids.id(*symbol));
            sink.ids(ids)
        })
    }
}
