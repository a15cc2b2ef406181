//! The most of a text that fits a number of tokens.

use super::places::Budget;
use crate::error::Result;
use crate::text::Side;

/// How far to look for a word boundary, from which alone the text needs to be counted again.
const NEAR: usize = 256;

/// Trying longer cuts stops after this many bytes have been counted in vain.
const PATIENCE: usize = 128 << 10;

impl Budget<'_> {
    /// See [`CoreBPE::truncate`](crate::CoreBPE::truncate).
    pub fn truncate(self, text: &str, side: Side) -> Result<&str> {
        let (pipeline, max_tokens) = (&self.runner.engine.pipeline, self.max_tokens);
        let Some(places) = self.places_to_cut(text, side)? else { return Ok(text) };
        let kept = |at| &text[side.cut(0..text.len(), at)];
        let (mut best, mut count) = (side.position(text, 0), 0);
        for &at in places.iter().rev() {
            let found = self.count(kept(at))?;
            if found <= max_tokens {
                (best, count) = (at, found);
                break;
            }
        }

        // Part of a word can have more tokens than all of it, so longer cuts are tried too. The
        // text up to a safe cut has the same tokens in all of them, and need not be counted again.
        let is_cut = |&at: &usize| pipeline.find_cut(text.into(), at..at + 1) == Some(at);
        let near = |at: usize| at.abs_diff(best) < NEAR;
        let (open, longer): (_, Box<dyn Iterator<Item = usize>>) = match side {
            Side::Left => {
                let settled = (best + 1..text.len()).take_while(|&at| near(at)).find(is_cut);
                (0..settled.unwrap_or(text.len()), Box::new((0..best).rev()))
            }
            Side::Right => {
                let settled = (0..best).rev().take_while(|&at| near(at)).find(is_cut);
                (settled.unwrap_or(0)..text.len(), Box::new(best + 1..=text.len()))
            }
        };
        let open_part = |at| &text[side.cut(open.clone(), at)];
        let left_over = max_tokens - count + self.count(open_part(best))?;
        let mut wasted = 0;
        for at in longer.filter(|&at| text.is_char_boundary(at)) {
            if self.count(open_part(at))? <= left_over {
                (best, wasted) = (at, 0);
                continue;
            }
            // Past a safe cut, more text only adds tokens.
            wasted += open_part(at).len();
            if is_cut(&at) || wasted > PATIENCE {
                break;
            }
        }
        Ok(kept(best))
    }
}
