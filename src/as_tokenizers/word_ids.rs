//! Numbers the *words* of a text: its added tokens, and the parts that its split steps leave. A seam is
//! no such step, so it does not start a word.

use std::iter::repeat_n;

use crate::engine::{Flow, Insertion, Runner, Sink, finished};
use crate::error::Result;
use crate::pipeline::policy::SpecialPolicy;
use crate::pipeline::{Finish, Origin, Segment};
use crate::sys::memory;

/// Each word is queued as a text of its own, so the end of a text is the end of a word.
#[derive(Default)]
struct WordCounter {
    word: u32,
    word_ids: Vec<u32>,
}

impl Sink for WordCounter {
    fn ids(&mut self, ids: &[u32]) -> Flow {
        memory::reserve(&mut self.word_ids, ids.len())?;
        self.word_ids.extend(repeat_n(self.word, ids.len()));
        Ok(())
    }

    fn end_of_text(&mut self) -> Flow {
        self.word = self.word.wrapping_add(1);
        Ok(())
    }
}

/// The word that each id of `text` is in.
pub(super) fn word_ids(runner: Runner<'_>, text: &str, policy: &SpecialPolicy) -> Result<Vec<u32>> {
    let (engine, sink) = (runner.engine, &mut WordCounter::default());
    let (splitter, alphabet) = (&engine.pipeline.splitter, &engine.definition.rules.alphabet);
    runner.with_encoder(|encoder| {
        encoder.follow(policy);
        let flow =
            engine.pipeline.for_each_segment(
                text,
                Origin::Start,
                policy,
                |segment| match segment {
                    Segment::AddedToken(id) => {
                        encoder.queue_insertion(engine, Insertion::Id(id), sink)?;
                        encoder.queue_insertion(engine, Insertion::EndOfText, sink)
                    }
                    Segment::Text(text, origin) => {
                        splitter.for_each_stretch(text, origin, &mut |stretch| match &splitter
                            .finish
                        {
                            Finish::Seams(seams) => {
                                seams.words(stretch.text).try_for_each(|word| {
                                    encoder.queue_stretch(engine, word, sink)?;
                                    encoder.queue_insertion(engine, Insertion::EndOfText, sink)
                                })
                            }
                            finish => finish.for_each_piece(stretch.text, &mut |word| {
                                encoder.queue_with_suffix(engine, word, alphabet.suffix(), sink)?;
                                encoder.queue_insertion(engine, Insertion::EndOfText, sink)
                            }),
                        })
                    }
                },
            );
        finished(flow.and_then(|()| encoder.flush(engine, sink)))
    })?;
    Ok(std::mem::take(&mut sink.word_ids))
}
