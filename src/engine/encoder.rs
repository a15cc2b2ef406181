//! One thread's encoding state. Pieces are queued in a window, and turned into ids one window at a
//! time. So many short texts run through the same long loops as one long text. Ids always reach the
//! sink in the order in which their text was queued.

use std::cell::Cell;

use super::cache::Cache;
use super::engine::Engine;
use super::resolver::Resolver;
use super::sink::{Flow, Sink, finished};
use crate::error::Result;
use crate::model::Workshop;
use crate::model::bpe::merge::Merger;
use crate::pipeline::gate::Gate;
use crate::pipeline::window::{MAX_PIECE, Window};
use crate::pipeline::{Filled, Finish, Origin, Segment, Stretch, WordFiller};
use crate::sys::interrupt::{self, STRETCH};
use crate::sys::memory;
use crate::sys::pages::Pages;
use crate::sys::simd::Cpu;
use crate::sys::timers::{Stage, timed};

/// A thread keeps caches for this many tokenizers. Beyond that, it drops the least recently used.
const CACHES_KEPT: usize = 4;

/// The encoder flushes once this many insertions are queued. Empty texts never fill a window,
/// so their insertions would otherwise pile up.
const MAX_INSERTIONS: usize = 4096;

/// For interrupt polling, one insertion counts as this many bytes of text. They take about the same
/// time.
const INSERTION_COST: usize = 16;

thread_local! {
    static IDLE: Cell<Option<Box<Encoder>>> = const { Cell::new(None) };
}

/// An event that is queued between two pieces: a token whose id is already known, or the end of a
/// text.
#[derive(Clone, Copy)]
pub(crate) enum Insertion {
    Id(u32),
    EndOfText,
}

pub(crate) struct Encoder {
    cpu: Cpu,
    window: Window,
    /// The queued insertions, each with the number of pieces that come before it in the window.
    insertions: Vec<(usize, Insertion)>,
    resolver: Pages<Resolver>,
    workshop: Workshop,
    /// Ordered from most to least recently used. The first is the current cache.
    caches: Vec<(CacheOwner, Cache)>,
}

#[derive(PartialEq)]
struct CacheOwner {
    engine_serial: u64,
    cache_bytes: usize,
}

impl Encoder {
    pub(super) fn new(cpu: Cpu) -> Self {
        Self {
            cpu,
            window: Window::default(),
            insertions: Vec::new(),
            resolver: Pages::default(),
            workshop: Workshop::default(),
            caches: Vec::new(),
        }
    }

    /// Calls `work` with this thread's encoder, set up for `engine`.
    ///
    /// The encoder is taken out of its thread-local cell during the call. So a nested call, such as
    /// one from a signal handler, gets a new encoder.
    #[inline]
    pub(super) fn with<R>(
        engine: &Engine,
        cache_bytes: usize,
        work: impl FnOnce(&mut Self) -> R,
    ) -> R {
        let idle = IDLE.try_with(Cell::take).ok().flatten();
        let mut encoder = idle.unwrap_or_else(|| Box::new(Self::new(Cpu::fastest())));
        encoder.select_cache(engine, cache_bytes);
        encoder.discard();
        let result = work(&mut encoder);
        // This fails only while the thread is exiting, and then the encoder is not worth keeping.
        let _ = IDLE.try_with(|idle| idle.set(Some(encoder)));
        result
    }

    #[inline]
    pub(super) fn select_cache(&mut self, engine: &Engine, cache_bytes: usize) {
        let wanted = CacheOwner { engine_serial: engine.serial, cache_bytes };
        match self.caches.iter().position(|(owner, _)| *owner == wanted) {
            Some(0) => {}
            Some(at) => self.caches[..=at].rotate_right(1),
            None => {
                self.caches.truncate(CACHES_KEPT - 1);
                self.caches.insert(0, (wanted, Cache::new(cache_bytes)));
            }
        }
    }

    /// Gives the current cache a front, as if it had seen enough text.
    #[cfg(test)]
    pub fn earn_front(&mut self) {
        self.caches[0].1.count_text(super::cache::FRONT_FROM);
    }

    /// Forgets whatever is queued.
    pub fn discard(&mut self) {
        self.window.clear();
        self.insertions.clear();
    }

    /// Sets whether the model may find special tokens. Everything that is queued must have one gate.
    #[inline]
    pub fn follow(&mut self, gate: &impl Gate) {
        self.workshop.segments.guard.is_open = gate.allows_special_tokens();
    }

    pub fn queue_insertion(
        &mut self,
        engine: &Engine,
        insertion: Insertion,
        sink: &mut dyn Sink,
    ) -> Flow {
        self.insertions.push((self.window.pieces(), insertion));
        if self.insertions.len() < MAX_INSERTIONS { Ok(()) } else { self.flush(engine, sink) }
    }

    /// Queues `text`. Its last ids reach `sink` when the encoder is flushed.
    pub fn queue(
        &mut self,
        engine: &Engine,
        text: &str,
        origin: Origin,
        gate: &impl Gate,
        sink: &mut dyn Sink,
    ) -> Flow {
        self.follow(gate);
        engine.pipeline.for_each_segment(text, origin, gate, |segment| match segment {
            Segment::AddedToken(id) => self.queue_insertion(engine, Insertion::Id(id), sink),
            Segment::Text(text, origin) => self.queue_plain(engine, text, origin, sink),
        })
    }

    /// Passes all the ids of `text` to `sink`.
    pub fn encode(
        &mut self,
        engine: &Engine,
        text: &str,
        origin: Origin,
        gate: &impl Gate,
        sink: &mut dyn Sink,
    ) -> Result<()> {
        finished(
            self.queue(engine, text, origin, gate, sink).and_then(|()| self.flush(engine, sink)),
        )
    }

    /// Queues text that is normalized and has no added tokens.
    fn queue_plain(
        &mut self,
        engine: &Engine,
        text: &str,
        origin: Origin,
        sink: &mut dyn Sink,
    ) -> Flow {
        match engine.pipeline.splitter.shortcut_for(text) {
            Some(words) => self.queue_words(engine, words, text, sink),
            None => self.queue_stretches(engine, text, origin, sink),
        }
    }

    #[inline]
    fn queue_stretches(
        &mut self,
        engine: &Engine,
        text: &str,
        origin: Origin,
        sink: &mut dyn Sink,
    ) -> Flow {
        let queue = &mut |stretch: Stretch<'_>| self.queue_stretch(engine, stretch.text, sink);
        engine.pipeline.splitter.for_each_stretch(text, origin, queue)
    }

    fn queue_words(
        &mut self,
        engine: &Engine,
        words: &WordFiller,
        mut rest: &str,
        sink: &mut dyn Sink,
    ) -> Flow {
        while !rest.is_empty() {
            let Filled { len, long_len } =
                timed(Stage::Split, || words.fill(self.cpu, rest, &mut self.window));
            if long_len > 0 {
                self.queue_stretches(engine, &rest[len..len + long_len], Origin::Start, sink)?;
            } else if self.window.is_full() {
                self.flush(engine, sink)?;
            } else if len < rest.len() {
                interrupt::poll(len)?;
            }
            rest = &rest[len + long_len..];
        }
        Ok(())
    }

    /// Queues the pieces of a stretch, which has been through every step but the splitter's finish.
    #[inline]
    pub fn queue_stretch(&mut self, engine: &Engine, stretch: &str, sink: &mut dyn Sink) -> Flow {
        let (finish, cpu) = (&engine.pipeline.splitter.finish, self.cpu);
        let suffix = engine.definition.rules.alphabet.suffix();
        match finish {
            _ if !suffix.is_empty() => finish.for_each_piece(stretch, &mut |piece| {
                self.queue_with_suffix(engine, piece, suffix, sink)
            }),
            Finish::Grammar(grammar) => {
                self.queue_by(|rest, window| grammar.fill(cpu, rest, window), engine, stretch, sink)
            }
            Finish::Seams(seams) => {
                let text = seams.unmarked(stretch)?;
                self.queue_by(|rest, window| seams.fill(cpu, rest, window), engine, &text, sink)
            }
            Finish::Whole | Finish::Machines(_) => {
                finish.for_each_piece(stretch, &mut |piece| self.queue_piece(engine, piece, sink))
            }
        }
    }

    pub fn queue_with_suffix(
        &mut self,
        engine: &Engine,
        piece: &[u8],
        suffix: &[u8],
        sink: &mut dyn Sink,
    ) -> Flow {
        if piece.len() + suffix.len() > MAX_PIECE {
            let mut word = memory::with_capacity(piece.len() + suffix.len())?;
            word.extend_from_slice(piece);
            word.extend_from_slice(suffix);
            return self.queue_piece(engine, &word, sink);
        }
        self.window.push_joined(piece, suffix);
        if self.window.is_full() { self.flush(engine, sink) } else { Ok(()) }
    }

    /// Queues the pieces of `rest`, which `fill` writes straight into the window.
    #[inline]
    fn queue_by(
        &mut self,
        fill: impl Fn(&str, &mut Window) -> Filled,
        engine: &Engine,
        mut rest: &str,
        sink: &mut dyn Sink,
    ) -> Flow {
        while !rest.is_empty() {
            let Filled { len, long_len } = timed(Stage::Split, || fill(rest, &mut self.window));
            if long_len > 0 {
                self.queue_piece(engine, &rest.as_bytes()[len..len + long_len], sink)?;
            } else if self.window.is_full() {
                self.flush(engine, sink)?;
            }
            rest = &rest[len + long_len..];
        }
        Ok(())
    }

    /// Queues one piece, which is not split any further.
    #[inline]
    pub fn queue_piece(&mut self, engine: &Engine, piece: &[u8], sink: &mut dyn Sink) -> Flow {
        // The merger must take every piece that a window can hold.
        const { assert!(MAX_PIECE <= Merger::MAX_PIECE_BYTES) };
        if piece.len() > MAX_PIECE {
            self.flush(engine, sink)?;
            return self.encode_long_piece(engine, piece, sink);
        }
        self.window.push(piece);
        if self.window.is_full() { self.flush(engine, sink) } else { Ok(()) }
    }

    /// Turns everything that is queued into ids, and passes them to `sink`.
    pub fn flush(&mut self, engine: &Engine, sink: &mut dyn Sink) -> Flow {
        interrupt::poll(self.window.len() + INSERTION_COST * self.insertions.len())?;
        self.window.pad();
        let cache = &mut self.caches[0].1;
        self.resolver.resolve(self.cpu, engine, &self.window, cache, &mut self.workshop)?;
        if let Some(sink) = sink.piece_sink() {
            sink.window(self.resolver.pieces(self.cpu, &self.window))?;
        }
        self.window.clear();
        timed(Stage::Output, || {
            let (ids, mut ids_before) = (self.resolver.ids(), self.resolver.ids_before());
            let mut done = 0;
            for (pieces, insertion) in self.insertions.drain(..) {
                let end = ids_before(pieces);
                sink.ids(&ids[std::mem::replace(&mut done, end)..end])?;
                match insertion {
                    Insertion::Id(id) => sink.ids(&[id])?,
                    Insertion::EndOfText => sink.end_of_text()?,
                }
            }
            sink.ids(&ids[done..])
        })
    }

    #[cold]
    fn encode_long_piece(&mut self, engine: &Engine, piece: &[u8], sink: &mut dyn Sink) -> Flow {
        let ids = engine.encode_long_piece(self.cpu, &mut self.workshop, piece)?;
        if let Some(sink) = sink.piece_sink() {
            sink.piece(piece, &ids)?;
        }
        ids.chunks(STRETCH).try_for_each(|ids| {
            interrupt::poll(ids.len())?;
            sink.ids(ids)
        })
    }
}
