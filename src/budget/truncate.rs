//! Truncates a text to a token limit. The result is a prefix or a suffix of the text, and it fits
//! the limit when it is encoded alone.

use super::budget::Budget;
use crate::error::Result;
use crate::pipeline::Origin;
use crate::text::Side;

/// How many bytes to search for a safe cut, which is a place where splitting the text does not
/// change its ids. Only the text beyond that cut has to be counted again for each candidate.
const NEAR: usize = 256;

/// The search for a longer result gives up after counting this many bytes without finding one. After
/// counting as many that do fit, it takes longer strides.
const MOST_WASTED_BYTES: usize = 128 << 10;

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

        // Part of a word can have more tokens than the whole word, so a longer result may still
        // fit. All the candidates have the same tokens up to a nearby safe cut. So only the text
        // beyond that cut, the `open` range, is counted again.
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
        let origin = Origin::Start.at(open.start);
        let count_open = |at| self.runner.count_from(origin, open_part(at), self.policy);
        let open_budget = max_tokens - count + count_open(best)?;
        let (mut wasted, mut spent) = (0, 0);
        for at in longer.filter(|&at| text.is_char_boundary(at)) {
            if count_open(at)? <= open_budget {
                (best, wasted, spent) = (at, 0, spent + open_part(at).len());
                if spent > MOST_WASTED_BYTES {
                    // However long a word is, WordPiece may make one unknown token of it.
                    let fits = |len| Ok(count_open(side.position(text, len))? <= open_budget);
                    return Ok(kept(
                        side.position(text, gallop(kept(at).len(), text.len(), fits)?),
                    ));
                }
                continue;
            }
            // If the text up to a safe cut does not fit, nothing longer does: more text only adds
            // tokens.
            wasted += open_part(at).len();
            if is_cut(&at) || wasted > MOST_WASTED_BYTES {
                break;
            }
        }
        Ok(kept(best))
    }
}

/// A length that fits, and that is either `most` or one less than a length that does not. `fitting` fits.
fn gallop(mut fitting: usize, most: usize, fits: impl Fn(usize) -> Result<bool>) -> Result<usize> {
    let (mut too_long, mut stride) = (most + 1, 1);
    while fitting + 1 < too_long {
        let len = (fitting + stride).min(fitting.midpoint(too_long));
        if fits(len)? {
            (fitting, stride) = (len, stride.saturating_mul(2).min(most));
        } else {
            too_long = len;
        }
    }
    Ok(fitting)
}
