//! Turns the bytes that a model must generate into labels for its tokens.

use std::ops::Range;

use crate::budget::offsets::token_spans;
use crate::definition::{AddedToken, Alphabet, Rules, SplitStep};
use crate::engine::Engine;
use crate::error::Result;
use crate::pipeline::gate::Gate;

/// The label of a token that is not trained on. PyTorch's loss ignores it.
pub const IGNORED: i32 = -100;

/// The tokens that overlap each of `spans`, which are bytes of `text` in order. `ids` must be the
/// encoding of `text` under `gate`.
pub(crate) fn tokens_in(
    engine: &Engine,
    text: &str,
    gate: &impl Gate,
    ids: &[u32],
    spans: &[Range<usize>],
) -> Result<Vec<Range<usize>>> {
    match end_to_end(engine, text, ids, spans) {
        Some(tokens) => Ok(tokens),
        None => Ok(by_offsets(&token_spans(engine, text, gate, ids)?, spans)),
    }
}

/// How many bytes at the start of `turn` go into the token before it. Phi-3's `<|assistant|>`, for
/// one, takes in all the white space that follows it.
pub(crate) fn swallowed(engine: &Engine, text: &str, turn: &Range<usize>) -> usize {
    let blank = turn.len() - text[turn.clone()].trim_start().len();
    let mut greedy = engine.definition.rules.added.iter().filter(|token| token.rstrip);
    let follows = |token: &AddedToken| text[..turn.start].trim_end().ends_with(&token.text);
    if blank > 0 && greedy.any(follows) { blank } else { 0 }
}

fn by_offsets(offsets: &[Range<usize>], spans: &[Range<usize>]) -> Vec<Range<usize>> {
    let tokens_of = |span: &Range<usize>| {
        offsets.partition_point(|token| token.end <= span.start)
            ..offsets.partition_point(|token| token.start < span.end)
    };
    spans.iter().map(tokens_of).collect()
}

/// Where the tokens spell the text exactly, their lengths give their offsets. Returns `None` if a
/// step such as normalization has changed the text.
fn end_to_end(
    engine: &Engine,
    text: &str,
    ids: &[u32],
    spans: &[Range<usize>],
) -> Option<Vec<Range<usize>>> {
    let is_length_enough = can_only_lose_bytes(engine, text);
    let (text, mut token, mut at) = (text.as_bytes(), 0, 0);
    // Passes the tokens that start before `byte`, and returns how many end by then and start before.
    let mut advance_to = |byte: usize| {
        while at < byte {
            let id = *ids.get(token)?;
            let is_spelled = |bytes: &&[u8]| text[at..].starts_with(bytes);
            let ordinary = engine.tokens().get(id).filter(|_| is_length_enough);
            let bytes = ordinary.or_else(|| engine.token_bytes(id).filter(is_spelled))?;
            (token, at) = (token + 1, at + bytes.len());
        }
        Some((token - usize::from(at > byte), token))
    };
    let tokens = spans.iter().map(|span| Some(advance_to(span.start)?.0..advance_to(span.end)?.1));
    let tokens = tokens.collect::<Option<Vec<_>>>()?;
    (advance_to(text.len())? == (ids.len(), ids.len())).then_some(tokens)
}

/// Whether no step can add to `text` or change it. Tokens that are as long as such a text spell it,
/// so their bytes need not be read.
fn can_only_lose_bytes(engine: &Engine, text: &str) -> bool {
    let Rules { alphabet, unknown, split, .. } = &engine.definition.rules;
    *alphabet == Alphabet::Bytes
        && unknown.is_none()
        && !split.iter().any(SplitStep::may_add_space)
        && engine.pipeline.normalizer.leaves_every_part_alone(text)
}

#[cfg(feature = "qwen")]
#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::tricky_text;
    use crate::{CoreBPE, SpecialPolicy};

    #[test]
    fn lengths_give_the_same_tokens_as_offsets() {
        let (bpe, mut random) = (CoreBPE::from_name("qwen").unwrap(), fastrand::Rng::with_seed(1));
        let (engine, mut compared) = (crate::engine::bundled::engine("qwen").unwrap(), 0);
        for _ in 0..2000 {
            let text = [(); 2].map(|()| tricky_text(&mut random, 6)).join("<|im_end|>");
            let (ids, offsets) = bpe.encode_with_offsets(&text, &SpecialPolicy::ALLOW).unwrap();
            let mut edges = [(); 4].map(|()| text.floor_char_boundary(random.usize(..=text.len())));
            edges.sort_unstable();
            let spans = [edges[0]..edges[1], edges[2]..edges[3]];
            if let Some(tokens) = end_to_end(&engine, &text, &ids, &spans) {
                assert_eq!(tokens, by_offsets(&offsets, &spans), "{text:?} {spans:?}");
                compared += 1;
            }
        }
        assert!((1000..2000).contains(&compared), "{compared}");
    }
}
