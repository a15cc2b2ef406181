//! Text whose end may still change: a prompt that stops inside a word, or bytes that stop inside a
//! character. The results are tiktoken's, heuristics included.

use std::collections::BTreeSet;

use crate::CoreBPE;
use crate::added::{Part, Stage};
use crate::encode::finished;
use crate::error::Result;
use crate::policy::{AS_TEXT, SpecialPolicy};
use crate::{interrupt, memory};

impl CoreBPE {
    /// The ids of `piece` taken whole, with no splitting and no special tokens.
    pub fn encode_piece(&self, piece: &[u8]) -> Result<Vec<u32>> {
        self.model.encode_piece_plainly(piece)
    }

    /// The ids of bytes that need not be UTF-8. From the last word before the first invalid byte,
    /// the rest is one piece.
    pub fn encode_bytes(&self, bytes: &[u8]) -> Result<Vec<u32>> {
        let valid = bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid());
        if valid.len() == bytes.len() {
            return self.encode_ordinary(valid);
        }
        let (mut ids, mut rest) = self.stable_ids_and_rest(valid, &AS_TEXT)?;
        memory::extend(&mut rest, &bytes[valid.len()..])?;
        memory::extend(&mut ids, &self.encode_piece(&rest)?)?;
        Ok(ids)
    }

    /// The ids of `text` that more text could not change, and each way that its end could then be
    /// encoded: the shortest run of ids that covers it, given some continuation.
    pub fn encode_with_unstable(
        &self,
        text: &str,
        policy: &SpecialPolicy,
    ) -> Result<(Vec<u32>, Vec<Vec<u32>>)> {
        let (stable, rest) = self.stable_ids_and_rest(text, policy)?;
        let mut completions = BTreeSet::new();
        // Some token starts at `start` and covers the end. Splitting is done again where it can
        // be, as the token's further bytes may move a boundary.
        for start in 0..rest.len() {
            interrupt::poll_at(start)?;
            for (id, token) in self.tokens_starting_with(&rest[start..]) {
                let mut continued = memory::with_capacity(start + token.len())?;
                continued.extend(rest[..start].iter().chain(token));
                interrupt::poll(continued.len())?;
                let mut ids = match str::from_utf8(&continued) {
                    _ if start == 0 => vec![id],
                    Ok(continued) => self.encode_ordinary(continued)?,
                    Err(_) => self.model.merge_plainly(&continued)?,
                };
                let mut covered = 0;
                ids.retain(|&id| {
                    let is_needed = covered < rest.len();
                    covered += self.token_bytes(id).map_or(0, <[u8]>::len);
                    is_needed
                });
                completions.insert(ids);
            }
        }
        // The last of a run of white space leaves the run if a word comes next.
        if let Some((last @ 1.., character)) = last_character(&rest)
            && character.is_whitespace()
        {
            let [run, last] =
                [&rest[..last], &rest[last..]].map(|part| self.model.merge_plainly(part));
            completions.insert([run?, last?].concat());
        }
        Ok((stable, completions.into_iter().collect()))
    }

    fn tokens_starting_with(&self, start: &[u8]) -> impl Iterator<Item = (u32, &[u8])> {
        let (tokens, sorted) = (self.model.tokens(), self.model.ids_by_bytes());
        let from = sorted.partition_point(|&id| tokens.get(id) < Some(start));
        let candidates = sorted[from..].iter().filter_map(|&id| Some((id, tokens.get(id)?)));
        candidates.take_while(move |(_, token)| token.starts_with(start))
    }

    /// Encodes `text`, and turns its last piece back into bytes. If that starts with white space,
    /// so too the white space before it, since a later newline could join them.
    fn stable_ids_and_rest(
        &self,
        text: &str,
        policy: &SpecialPolicy,
    ) -> Result<(Vec<u32>, Vec<u8>)> {
        let mut ids = self.encode(text, policy)?;
        let mut stable =
            ids.len().saturating_sub(self.encode_piece(&self.last_piece(text, policy)?)?.len());
        let is_blank = |id: &u32| {
            let token = self.model.tokens().get(*id);
            token.is_some_and(|token| token.iter().all(|byte| b" \n\t".contains(byte)))
        };
        if ids.get(stable).is_some_and(is_blank) {
            stable -= ids[..stable].iter().rev().take_while(|id| is_blank(id)).count();
        }
        let rest = self.decode_bytes(&ids[stable..])?;
        ids.truncate(stable);
        Ok((ids, rest))
    }

    /// The last piece of `text`, which is empty if it ends with an added token.
    fn last_piece(&self, text: &str, policy: &SpecialPolicy) -> Result<Vec<u8>> {
        let model = &self.model;
        let after_last_token = |stage, text: &str| {
            let mut start = 0;
            finished(model.added.for_each_part(stage, text, policy, &mut |part, range| {
                start = if matches!(part, Part::Token(_)) { range.end } else { start };
                Ok(())
            }))
            .map(|()| start)
        };
        let text =
            model.definition.rules.normalize(&text[after_last_token(Stage::Raw, text)?..])?;
        let text = &text[after_last_token(Stage::Normalized, &text)?..];
        let mut last = Vec::new();
        model.splitter.for_each_piece(text, &mut |piece, _, _| {
            last.clear();
            memory::extend(&mut last, piece.as_bytes())
        })?;
        Ok(last)
    }
}

/// Where the last character of `bytes` starts, and what it is, if they end with a whole one.
fn last_character(bytes: &[u8]) -> Option<(usize, char)> {
    let chunk = bytes.utf8_chunks().last().filter(|chunk| chunk.invalid().is_empty())?;
    let character = chunk.valid().chars().next_back()?;
    Some((bytes.len() - character.len_utf8(), character))
}
