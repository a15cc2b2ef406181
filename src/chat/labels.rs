//! Encodes a rendering, and turns the bytes that a model must generate into labels for its tokens.

use std::ops::Range;

use super::guard::Guard;
use super::roles::Voice;
use super::traced::Author;
use crate::align::{Aligned, covering};
use crate::definition::{AddedToken, Alphabet, Rules, SplitStep};
use crate::engine::{Engine, Runner};
use crate::error::Result;
use crate::pipeline::Origin;
use crate::sys::memory;

/// The label of a token that is not trained on. PyTorch's loss ignores it.
pub const IGNORED: i32 = -100;

/// A conversation's ids, and what to train on.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Labelled {
    /// The ids of the whole rendered text.
    pub ids: Vec<u32>,
    /// For each id, that id if it is trained on, and otherwise [`IGNORED`]. They are not shifted.
    pub labels: Vec<i32>,
    /// The voice of each id. It is empty unless a review has asked for it.
    pub(crate) voices: Vec<Voice>,
}

impl Labelled {
    pub(crate) fn truncate(&mut self, len: usize) {
        self.ids.truncate(len);
        self.labels.truncate(len);
        self.voices.truncate(len);
    }
}

/// Writes the row of the rendering that `guard` has.
#[derive(Clone, Copy)]
pub(super) struct RowWriter<'a> {
    pub runner: Runner<'a>,
    pub guard: Guard<'a>,
    /// The tokens that can end a turn.
    pub end_tokens: &'a [&'a str],
    /// The byte at which the row starts. What comes before it has its ids already.
    pub first_byte: usize,
    pub finds_voices: bool,
}

impl<'a> RowWriter<'a> {
    pub fn new(runner: Runner<'a>, guard: Guard<'a>) -> Self {
        Self { runner, guard, end_tokens: &[], first_byte: 0, finds_voices: false }
    }

    /// Replaces `out` with the row. It labels the tokens that overlap `spans`, which are bytes in
    /// order. Without any `spans`, it labels all.
    pub fn write(&self, spans: Option<&[Range<usize>]>, out: &mut Labelled) -> Result<()> {
        out.truncate(0);
        let (text, mut start) = (&self.guard.rendered.text, self.first_byte);
        let is_in = |spans: &[Range<usize>], at| {
            spans.get(spans.partition_point(|s| s.end <= at)).is_some_and(|s| s.contains(&at))
        };
        let hidden = self.hidden_tokens();
        let names = Vec::from_iter(hidden.iter().map(|token| &token.text));
        let mut from = if hidden.is_empty() { text.len() } else { start };
        while let Some(place) = self.guard.rendered.find_own(&names, from..text.len()) {
            from = place.end;
            if let Some(token) = hidden.iter().find(|token| token.text == text[place.clone()])
                && !text[self.first_byte..place.start].ends_with(' ')
            {
                self.append(start..place.start, spans, out)?;
                let is_trained = spans.is_none_or(|spans| is_in(spans, place.start));
                out.ids.push(token.id);
                out.labels.push(if is_trained { token.id as i32 } else { IGNORED });
                let voice =
                    if is_trained && spans.is_some() { Voice::Assistant } else { Voice::Template };
                out.voices.extend(self.finds_voices.then_some(voice));
                start = place.end;
            }
        }
        self.append(start..text.len(), spans, out)
    }

    /// The end tokens that the tokenizer finds only after a space. Llama 2's `</s>` is normalized to
    /// `▁</s>`, so it would be spelt out after an answer, and the model would never learn to stop.
    fn hidden_tokens(&self) -> Vec<&AddedToken> {
        let pipeline = &self.runner.engine.pipeline;
        let tokens = self.end_tokens.iter().filter_map(|text| pipeline.added.get(text));
        tokens.filter(|t| t.single_word || t.normalized && pipeline.normalizer.prepends()).collect()
    }

    /// Appends the tokens of `part`, which starts the row or follows an added token.
    fn append(
        &self,
        part: Range<usize>,
        spans: Option<&[Range<usize>]>,
        Labelled { ids, labels, voices }: &mut Labelled,
    ) -> Result<()> {
        let (engine, first) = (self.runner.engine, ids.len());
        // Tokens that have gained a prefix do not spell the text, so they will need their offsets.
        let mut aligned = if spans.is_some() && engine.pipeline.adds_prefix() {
            let aligned = self.align(part.clone())?;
            memory::extend(ids, &aligned.ids)?;
            Some(aligned)
        } else {
            self.encode(part.clone(), ids)?;
            None
        };
        let ids = &ids[first..];
        // The tokens that overlap each of `spans`, which are in order and overlap the part.
        let mut tokens_of = |spans: &[Range<usize>]| -> Result<_> {
            let within = |at: usize| at.clamp(part.start, part.end) - part.start;
            let spans =
                Vec::from_iter(spans.iter().map(|span| within(span.start)..within(span.end)));
            if let Some(tokens) =
                end_to_end(engine, &self.guard.rendered.text[part.clone()], ids, &spans)
            {
                return Ok(tokens);
            }
            let known = aligned.take().map_or_else(|| self.align(part.clone()), Ok)?;
            Ok(by_offsets(&aligned.insert(known).spans, &spans))
        };
        if self.finds_voices {
            voices.resize(first + ids.len(), Voice::Template);
            let (spans, of_spans) = self.voices_in(part.clone());
            for (tokens, voice) in tokens_of(&spans)?.into_iter().zip(of_spans) {
                voices[first..][tokens].fill(voice);
            }
        }
        let Some(spans) = spans else { return memory::extend(labels, bytemuck::cast_slice(ids)) };
        memory::reserve(labels, ids.len())?;
        labels.resize(first + ids.len(), IGNORED);

        let later = &spans[spans.partition_point(|span| span.end <= part.start)..];
        for tokens in tokens_of(&later[..later.partition_point(|span| span.start < part.end)])? {
            if self.finds_voices {
                voices[first..][tokens.clone()].fill(Voice::Assistant);
            }
            labels[first..][tokens.clone()].copy_from_slice(bytemuck::cast_slice(&ids[tokens]));
        }
        Ok(())
    }

    /// The bytes of `part` that came from messages, and the voice of each stretch of them.
    fn voices_in(&self, part: Range<usize>) -> (Vec<Range<usize>>, Vec<Voice>) {
        let runs = self.guard.rendered.view().runs_in(part).filter(|(bytes, _)| !bytes.is_empty());
        runs.filter_map(|(bytes, run)| {
            let Author::Message(index) = run.source else { return None };
            Some((bytes, Voice::of(self.guard.conversation.messages.get(index as usize)?)))
        })
        .unzip()
    }

    fn encode(&self, part: Range<usize>, ids: &mut Vec<u32>) -> Result<()> {
        let ((text, origin, guard), runner) = (self.part(part), self.runner);
        runner.with_encoder(|encoder| encoder.encode(runner.engine, text, origin, &guard, ids))
    }

    fn align(&self, part: Range<usize>) -> Result<Aligned> {
        let (text, origin, guard) = self.part(part);
        Aligned::under_gate(self.runner, origin, text, &guard)
    }

    /// A part of the rendering, what comes before it, and its guard.
    fn part(&self, part: Range<usize>) -> (&str, Origin, Guard<'_>) {
        let origin = match part.start {
            0 => Origin::Start,
            start if start == self.first_byte => Origin::Middle,
            _ => Origin::AfterToken,
        };
        let guard = Guard { start: part.start, ..self.guard };
        (&guard.rendered.text[part], origin, guard)
    }

    /// Whether the first `bytes` of the rendering have more than `limit` tokens. It may say no of a
    /// text that is only a little longer, to save encoding those that are shorter.
    pub fn reaches(&self, limit: usize, bytes: usize) -> Result<bool> {
        const USUAL_BYTES_PER_TOKEN: usize = 4;
        let mut ids = Vec::new();
        if bytes / USUAL_BYTES_PER_TOKEN >= limit {
            self.encode(0..bytes, &mut ids)?;
        }
        Ok(ids.len() > limit)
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
    spans.iter().map(|span| covering(offsets, span)).collect()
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
    // Several lengths can be fetched at once, if no branch waits for each of them.
    const STRIDE: usize = 8;
    let mut retry_from = 0;
    // Passes the tokens that start before `byte`, and returns how many end by then and start before.
    let mut advance_to = |byte: usize| {
        while at < byte {
            let stride = ids[token..].first_chunk::<STRIDE>().filter(|_| is_length_enough);
            let stride = stride.filter(|_| token >= retry_from);
            match stride.map(|ids| engine.tokens().total_len(ids).filter(|len| at + len <= byte)) {
                Some(Some(len)) => {
                    (token, at) = (token + STRIDE, at + len);
                    continue;
                }
                Some(None) => retry_from = token + STRIDE,
                None => {}
            }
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
