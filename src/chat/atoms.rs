//! Divides a template's text into atoms, so that comparing two texts never cuts a tag or a word.

/// No real tag is longer.
const MAX_TAG_BYTES: usize = 64;

/// Each atom is a tag such as `<|im_end|>` or `[INST]`, a word, or one other character.
pub(super) fn atoms(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let first = text.chars().next()?;
        let word = || text.find(|c: char| !c.is_alphanumeric()).unwrap_or(text.len());
        let atom;
        (atom, text) = text.split_at(tag_len(text).unwrap_or_else(word).max(first.len_utf8()));
        Some(atom)
    })
}

/// The length of the tag that `text` starts with.
fn tag_len(text: &str) -> Option<usize> {
    let (open, close) = [(b'<', b'>'), (b'[', b']')]
        .into_iter()
        .find(|pair| text.as_bytes().first() == Some(&pair.0))?;
    let mut inside = text.bytes().take(MAX_TAG_BYTES).skip(1);
    let len = inside.position(|byte| [open, close, b'\n', b'"'].contains(&byte))?;
    (len > 0 && text.as_bytes()[len + 1] == close).then_some(len + 2)
}

pub(super) fn tags(text: &str) -> impl Iterator<Item = &str> {
    atoms(text).filter(|atom| tag_len(atom).is_some())
}

/// The atoms with which both texts start.
pub(super) fn common_start<'a>(text: &'a str, other: &str) -> &'a str {
    let same = atoms(text).zip(atoms(other)).take_while(|(a, b)| a == b);
    &text[..same.map(|(atom, _)| atom.len()).sum()]
}

/// Whether `atom` opens or closes a model's reasoning, as `<think>` does.
pub(super) fn is_reasoning_tag(atom: &str) -> bool {
    let names = ["think", "thought", "reason", "channel"];
    tag_len(atom).is_some() && names.iter().any(|name| atom.to_lowercase().contains(name))
}

/// Whether a tag of reasoning is one that ends it, as `</think>` and `<channel|>` do.
pub(super) fn ends_reasoning(tag: &str) -> bool {
    let has_bar_at_end = tag.ends_with("|>") && !tag.starts_with("<|");
    tag.contains('/') || tag.to_lowercase().contains("end") || has_bar_at_end
}

/// Where some text leaves the model's reasoning.
#[derive(Clone, Copy, PartialEq, Debug)]
pub(super) enum Thinking {
    Unmentioned,
    Open,
    Closed,
}

pub(super) fn thinking_after(text: &str) -> Thinking {
    match atoms(text).filter(|atom| is_reasoning_tag(atom)).last() {
        None => Thinking::Unmentioned,
        Some(tag) if ends_reasoning(tag) => Thinking::Closed,
        Some(_) => Thinking::Open,
    }
}

pub(super) fn is_blank(text: &str) -> bool {
    text.trim().is_empty()
}

/// Whether an added token could be one that separates turns.
pub(super) fn may_mark_turns(token: &str) -> bool {
    !token.trim().is_empty() && !is_reasoning_tag(token)
}
