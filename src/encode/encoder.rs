//! One thread's scratch state, and the loop that feeds it windows of text.

use std::cell::Cell;

use super::cache::Cache;
use super::resolve::Resolver;
use super::{Flow, Model, Sink};
use crate::merge::{self, Merger};
use crate::simd::Cpu;
use crate::split::Splitter;
use crate::split::window::Window;
use crate::stages::{Stage, timed};
use crate::tables::NO_ID;

/// A thread keeps a cache for this many tokenizers, and forgets the one least recently used.
const CACHES_KEPT: usize = 4;

thread_local! {
    static IDLE: Cell<Option<Box<Encoder>>> = const { Cell::new(None) };
}

pub(crate) struct Encoder {
    cpu: Cpu,
    window: Window,
    resolver: Box<Resolver>,
    merger: Merger,
    /// Each with its model's serial number and its size limit. The first is in use.
    caches: Vec<((u64, usize), Cache)>,
}

impl Encoder {
    pub(super) fn new(cpu: Cpu) -> Self {
        Self {
            cpu,
            window: Window::default(),
            resolver: bytemuck::zeroed_box(),
            merger: Merger::default(),
            caches: Vec::new(),
        }
    }

    /// Lends this thread's encoder, ready for `model`. It is taken out of its cell meanwhile, so a
    /// call from within `work`, as by a signal handler, just gets another.
    #[inline]
    pub fn with<R>(model: &Model, cache_bytes: usize, work: impl FnOnce(&mut Self) -> R) -> R {
        let idle = IDLE.try_with(Cell::take).ok().flatten();
        let mut encoder = idle.unwrap_or_else(|| Box::new(Self::new(Cpu::fastest())));
        encoder.select_cache(model, cache_bytes);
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

    /// Encodes text that is normalized and has no added tokens.
    pub(super) fn encode_plain(&mut self, model: &Model, text: &str, sink: Sink<'_>) -> Flow {
        let Splitter::Grammar { grammar, prefix_space } = model.splitter else {
            return self.encode_piece_by_piece(model, text, sink);
        };
        if prefix_space && !text.is_empty() && !text.starts_with(' ') {
            return self.encode_plain(model, &format!(" {text}"), sink);
        }
        let mut rest = text;
        while !rest.is_empty() {
            let len = timed(Stage::Split, || grammar.fill(self.cpu, rest, &mut self.window));
            let filled;
            (filled, rest) = rest.split_at(len);
            match self.window.bounds() {
                [_] => self.encode_long_piece(model, filled.as_bytes(), sink)?,
                _ => self.flush(model, sink)?,
            }
        }
        Ok(())
    }

    fn encode_piece_by_piece(&mut self, model: &Model, text: &str, sink: Sink<'_>) -> Flow {
        self.window.clear();
        model.splitter.for_each_piece(text, &mut |piece, _, _| {
            if !self.window.push(piece.as_bytes()) {
                self.flush(model, sink)?;
                if !self.window.push(piece.as_bytes()) {
                    return self.encode_long_piece(model, piece.as_bytes(), sink);
                }
            }
            Ok(())
        })?;
        self.flush(model, sink)
    }

    fn flush(&mut self, model: &Model, sink: Sink<'_>) -> Flow {
        let cache = &mut self.caches[0].1;
        let ids = self.resolver.resolve(self.cpu, model, &self.window, cache, &mut self.merger)?;
        self.window.clear();
        timed(Stage::Output, || sink(ids))
    }

    #[cold]
    fn encode_long_piece(&mut self, model: &Model, piece: &[u8], sink: Sink<'_>) -> Flow {
        let (tokens, tables) = (model.tokens(), &model.tables);
        if let Some(id) = tables.long_piece_id(tokens, piece) {
            return sink(&[id]);
        }
        let mut ids =
            merge::long::merge(self.cpu, (tokens, tables), &mut self.merger, piece, || sink(&[]))?;
        ids.iter_mut().for_each(|symbol| *symbol = tables.ids.id(*symbol));
        if tables.ids.lacks_bytes() && ids.contains(&NO_ID) {
            ids = model.merge_plainly(piece)?;
        }
        sink(&ids)
    }
}
