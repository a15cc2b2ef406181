//! Answers the open misses of a WordPiece or Unigram model, one by one.

use super::misses::Misses;
use crate::engine::cache::Cache;
use crate::error::Result;
use crate::model::segments::{Segmenter, Segments};
use crate::pipeline::window::Window;

impl Misses {
    pub fn segment(
        &mut self,
        model: &impl Segmenter,
        window: &Window,
        cache: &mut Cache,
        segments: &mut Segments,
    ) -> Result<()> {
        for index in 0..self.open_count {
            let miss = usize::from(self.open[index]);
            if let Some(first) = self.repeated(window, miss) {
                self.answers[miss] = self.answers[usize::from(first)];
                continue;
            }
            let (text, len) = self.text(window, miss);
            model.segment(&text[..len], segments)?;
            for (id, segment) in
                self.found[self.found_count.into()..].iter_mut().zip(&segments.found)
            {
                *id = segment.id;
            }
            let answer = self.next_answer(segments.found.len() as u16);
            match segments.guard.was_met {
                true => self.answers[miss] = answer,
                false => self.settle(window, miss, answer, cache),
            }
        }
        Ok(())
    }
}
