//! Joins a bridge to the sample before it. The sample has written some of the bridge already: its
//! closing, if it was not cut off.

use super::bridge::{Bridge, uncertain};
use crate::chat::endings::Endings;
use crate::chat::labels::{Labelled, RowWriter};
use crate::engine::Engine;
use crate::error::{Result, excerpt, refused};

/// No closing is spelled by more tokens.
const LONGEST_CLOSING: usize = 64;

/// `sample` without the white space at its end.
fn trimmed<'a>(engine: &Engine, sample: &'a [u32]) -> &'a [u32] {
    let is_blank = |&id: &u32| {
        !engine.is_special(id)
            && engine.token_bytes(id).is_some_and(|bytes| bytes.trim_ascii().is_empty())
    };
    &sample[..sample.iter().rposition(|id| !is_blank(id)).map_or(0, |last| last + 1)]
}

pub(super) fn has_stopped(engine: &Engine, endings: &Endings, sample: &[u32]) -> bool {
    trimmed(engine, sample).last().is_some_and(|id| endings.stop_ids.contains(id))
}

/// Fails if `sample` goes on after a stop token, as one does that is padded.
pub(super) fn check_sample(engine: &Engine, endings: &Endings, sample: &[u32]) -> Result<()> {
    let before_last = trimmed(engine, sample).split_last().map_or(&[][..], |all| all.1);
    before_last.iter().position(|id| endings.stop_ids.contains(id)).map_or(Ok(()), |at| {
        Err(refused(format!(
            "the sample goes on after the stop token {} at index {at}; stop sampling there, and leave \
             out the prompt and any padding",
            sample[at]
        )))
    })
}

pub(super) fn spelling(engine: &Engine, ids: &[u32]) -> Vec<u8> {
    Vec::from_iter(ids.iter().filter_map(|&id| engine.token_bytes(id))).concat()
}

/// The ids of the part of `bridge` that `sample` has not written. `writer` has the bridge's rendering.
pub(super) fn rest_of(
    bridge: &Bridge,
    sample: &[u32],
    endings: &Endings,
    writer: RowWriter<'_>,
) -> Result<Vec<u32>> {
    let (engine, text) = (writer.runner.engine, &bridge.rendered.text);
    let encode_from = |first_byte| {
        let mut row = Labelled::default();
        RowWriter { first_byte, ..writer }.write(None, &mut row).map(|()| row.ids)
    };
    let is_closing = |text: &str| endings.closings.iter().any(|closing| closing == text);
    let is_opener = |text: &str| endings.openers.iter().any(|opener| opener == text);
    let solid = trimmed(engine, sample);
    let last = solid.last().and_then(|&id| engine.definition.rules.added_token(id));
    let last = last.filter(|token| endings.stop_ids.contains(&token.id) || is_closing(&token.text));
    let usual = &text[bridge.closing.clone()];
    let is_token = engine.pipeline.added.get(usual).is_some();

    let Some(last) = last else {
        let spelled = spelling(engine, &sample[sample.len().saturating_sub(LONGEST_CLOSING)..]);
        return encode_from(after_overlap(bridge, &spelled, endings, is_token));
    };
    let closing = match bridge.rendered.find_own(&[&last.text], bridge.gap.clone()) {
        Some(own) => own,
        None if is_opener(&last.text) || is_opener(usual) && is_closing(&last.text) => {
            let [last, usual] = [&*last.text, usual].map(|text| excerpt(text.as_bytes()));
            return Err(uncertain(&format!(
                "the sample ends with {last}, and these messages follow only {usual}"
            )));
        }
        // The sample has ended at the model's end token, and the next message still needs its tag.
        None if is_opener(usual) || !is_token => return encode_from(bridge.closing.start),
        // gpt-oss ends a sample with `<|return|>`, and the template an earlier turn with `<|end|>`.
        None => bridge.closing.clone(),
    };
    // The closing is encoded too, since it may take in the white space after it.
    let id = engine.pipeline.added.get(&text[closing.clone()]).map(|token| token.id);
    let written = [id.as_slice(), &sample[solid.len()..]].concat();
    let rest = encode_from(closing.start)?.strip_prefix(&written[..]).map(<[_]>::to_vec);
    rest.ok_or_else(|| {
        uncertain("the sample has other white space after its end than the chat template")
    })
}

/// Where to go on in `bridge`, after a sample that has no stop token and whose bytes end with `spelled`.
/// If the closing `is_token`, ordinary tokens cannot stand for any of it.
fn after_overlap(bridge: &Bridge, spelled: &[u8], endings: &Endings, is_token: bool) -> usize {
    let (Bridge { gap, closing, .. }, text) = (bridge, &bridge.rendered.text);
    // The rest of a made-up call would not complete a real one.
    let start = if bridge.follows_calls { closing.start } else { gap.start };
    let limit = if is_token { closing.start } else { gap.end };
    let mut ends = (start..=limit).rev().filter(|&end| text.is_char_boundary(end));
    let end = ends.find(|&end| spelled.ends_with(&text.as_bytes()[start..end])).unwrap_or(start);
    let is_closed =
        !is_token && endings.closings.iter().any(|other| spelled.ends_with(other.as_bytes()));
    if is_closed { end.max(closing.end) } else { end }
}
