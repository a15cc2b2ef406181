//! Splits texts as a tokenizer does, and counts their pieces. Any number of threads may add texts at
//! once. The counts depend neither on the threads nor on the order of the texts.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use super::tally::{PiecesByCount, Tally, Totals};
use crate::batch::plan::{self, Position};
use crate::engine::Engine;
use crate::error::Result;
use crate::pipeline::policy::SpecialPolicy;
use crate::pipeline::window::{MAX_PIECE, Window};
use crate::pipeline::{Filled, Finish, Origin, Segment};
use crate::sys::interrupt;
use crate::sys::simd::Cpu;
use crate::sys::threads::mutex::lock;
use crate::sys::threads::{pool, tasks};
use crate::text::Text;

pub(crate) struct Census {
    engine: Arc<Engine>,
    totals: Totals,
    /// The counters that no thread is using.
    idle: Mutex<Vec<PieceCounter>>,
}

/// One thread's state. The pieces in the window are not counted yet.
#[derive(Default)]
struct PieceCounter {
    window: Window,
    tally: Tally,
}

impl Census {
    pub fn new(engine: Arc<Engine>) -> Self {
        Self { engine, totals: Totals::default(), idle: Mutex::default() }
    }

    /// Counts the pieces of `texts`, on up to `threads` threads. `origin` is what comes before each.
    pub fn add(
        &self,
        texts: &[Text<'_>],
        origin: Origin,
        policy: &SpecialPolicy,
        threads: usize,
    ) -> Result<()> {
        let pipeline = &self.engine.pipeline;
        pipeline.added.check(policy)?;
        let threads = pool::thread_count(threads)?;
        let tasks = match threads {
            1 => vec![plan::whole(texts)],
            _ => plan::divide(texts, threads, Some(pipeline))?,
        };
        let work = |task: usize, utf8: &mut Vec<u8>| {
            let mut counter = lock(&self.idle).pop().unwrap_or_default();
            let result = self.count_task(&mut counter, texts, &tasks[task], origin, policy, utf8);
            lock(&self.idle).push(counter);
            result
        };
        tasks::run(tasks.len(), threads, work, |_| Ok(()), |_, ()| {})
    }

    fn count_task(
        &self,
        counter: &mut PieceCounter,
        texts: &[Text<'_>],
        task: &Range<Position>,
        origin: Origin,
        policy: &SpecialPolicy,
        utf8: &mut Vec<u8>,
    ) -> Result<()> {
        let pipeline = &self.engine.pipeline;
        for (index, part) in plan::parts(texts, task.clone()) {
            interrupt::poll_at(index)?;
            for span in pipeline.rough_spans(texts[index], part, plan::SPAN) {
                let origin = origin.at(span.start);
                let text = texts[index].slice(span).try_to_utf8(utf8)?;
                let counted =
                    pipeline.for_each_segment(text, origin, policy, |segment| match segment {
                        Segment::AddedToken(_) => Ok(()),
                        Segment::Text(text, origin) => self.count_text(counter, text, origin),
                    });
                counted.map_err(|error| error.in_item(index))?;
            }
        }
        Ok(())
    }

    /// Counts text that is normalized and has no added tokens.
    fn count_text(&self, counter: &mut PieceCounter, text: &str, origin: Origin) -> Result<()> {
        let splitter = &self.engine.pipeline.splitter;
        let Finish::Grammar(grammar) = splitter.finish else {
            return splitter.for_each_piece(text, origin, &mut |piece| {
                match piece.len() {
                    ..=MAX_PIECE => counter.window.push(piece),
                    _ => counter.tally.add_long(piece)?,
                }
                self.make_room(counter)
            });
        };
        splitter.for_each_stretch(text, origin, &mut |stretch| {
            let mut rest = stretch.text;
            while !rest.is_empty() {
                let Filled { len, long_len } =
                    grammar.fill(Cpu::fastest(), rest, &mut counter.window);
                if long_len > 0 {
                    counter.tally.add_long(&rest.as_bytes()[len..len + long_len])?;
                }
                self.make_room(counter)?;
                rest = &rest[len + long_len..];
            }
            Ok(())
        })
    }

    #[inline]
    fn make_room(&self, counter: &mut PieceCounter) -> Result<()> {
        if counter.window.is_full() {
            counter.empty_window()?;
        }
        if counter.tally.is_full() { self.totals.take_from(&mut counter.tally) } else { Ok(()) }
    }

    pub(super) fn finish(self) -> Result<PiecesByCount> {
        for mut counter in lock(&self.idle).drain(..) {
            counter.empty_window()?;
            self.totals.take_from(&mut counter.tally)?;
        }
        self.totals.by_count()
    }
}

impl PieceCounter {
    fn empty_window(&mut self) -> Result<()> {
        let (counted, bytes) = (self.tally.add_window(&self.window), self.window.len());
        self.window.clear();
        counted.and(interrupt::poll(bytes))
    }
}
