//! Reads a SentencePiece `.model` file of the BPE kind. The field numbers and the defaults are those
//! of sentencepiece's `sentencepiece_model.proto`.

use super::known_encodings;
use super::protobuf::for_each_field;
use super::release::Release;
use super::vocab::{Vocab, VocabOptions};
use crate::definition::{
    AddedToken, Alphabet, Decoding, Definition, Description, Dialect, FirstSpace, Markers,
    NormalStep, Regex, Roles, Rules, Unknown,
};
use crate::error::{Error, Result, excerpt, invalid};

pub(super) const MARK: char = '▁';

/// The kinds of token. GGUF numbers them in the same way.
pub(super) mod kind {
    pub const NORMAL: u64 = 1;
    pub const UNKNOWN: u64 = 2;
    pub const CONTROL: u64 = 3;
    pub const USER_DEFINED: u64 = 4;
    pub const UNUSED: u64 = 5;
}

const BPE: u64 = 2;

struct ListedToken<'a> {
    text: &'a str,
    score: f32,
    kind: u64,
}

impl ListedToken<'_> {
    /// No text gives such a token, since spaces have become marks by the time that it is sought.
    fn is_defined_with_space(&self) -> bool {
        self.kind == kind::USER_DEFINED && self.text.contains(' ')
    }
}

#[derive(Default)]
struct ModelProto<'a> {
    tokens: Vec<ListedToken<'a>>,
    /// It is `None` if the file has no trainer's settings, which come after the tokens.
    model_type: Option<u64>,
    byte_fallback: bool,
    treats_white_space_as_suffix: bool,
    /// The texts of the start, end and padding tokens.
    role_texts: [&'a str; 3],
    unknown_surface: &'a str,
    has_normalizer: bool,
    /// The name of a table that rewrites characters, in the normalizer or the denormalizer.
    character_map: Option<&'a str>,
    adds_dummy_prefix: bool,
    removes_extra_white_space: bool,
    escapes_white_space: bool,
}

/// Most models start with a short token that has a text and then a score. That start identifies even
/// a damaged one. Any other model must be whole.
pub(super) fn recognizes(contents: &[u8]) -> bool {
    /// Field 2, of four bytes. No text file has this byte.
    const SCORE_KEY: u8 = 2 << 3 | 5;
    matches!(contents, [b'\n', _, b'\n', len, rest @ ..] if rest.get(usize::from(*len)) == Some(&SCORE_KEY))
        || parse(contents).is_some()
}

fn parse(contents: &[u8]) -> Option<ModelProto<'_>> {
    let mut model = ModelProto {
        role_texts: ["<s>", "</s>", "<pad>"],
        unknown_surface: " \u{2047} ",
        adds_dummy_prefix: true,
        removes_extra_white_space: true,
        escapes_white_space: true,
        ..ModelProto::default()
    };
    for_each_field(contents, |number, value| match number {
        1 => parse_token(value.bytes()?).map(|token| model.tokens.push(token)),
        2 => model.parse_trainer(value.bytes()?),
        3 | 5 => model.parse_normalizer(value.bytes()?, number == 3),
        _ => Some(()),
    })?;
    Some(model).filter(|model| model.model_type.is_some() && model.has_normalizer)
}

fn parse_token(message: &[u8]) -> Option<ListedToken<'_>> {
    let mut token = ListedToken { text: "", score: 0.0, kind: kind::NORMAL };
    for_each_field(message, |number, value| {
        match number {
            1 => token.text = value.text()?,
            2 => token.score = value.float()?,
            3 => token.kind = value.number()?,
            _ => {}
        }
        Some(())
    })?;
    Some(token).filter(|token| !token.text.is_empty())
}

impl<'a> ModelProto<'a> {
    fn parse_trainer(&mut self, message: &'a [u8]) -> Option<()> {
        self.model_type.get_or_insert(1);
        for_each_field(message, |number, value| {
            match number {
                3 => self.model_type = Some(value.number()?),
                24 => self.treats_white_space_as_suffix = value.flag()?,
                35 => self.byte_fallback = value.flag()?,
                44 => self.unknown_surface = value.text()?,
                46..=48 => self.role_texts[number as usize - 46] = value.text()?,
                _ => {}
            }
            Some(())
        })
    }

    fn parse_normalizer(&mut self, message: &'a [u8], is_for_encoding: bool) -> Option<()> {
        self.has_normalizer |= is_for_encoding;
        let (mut name, mut has_map) = ("", false);
        for_each_field(message, |number, value| {
            match number {
                1 => name = value.text()?,
                2 => has_map = !value.bytes()?.is_empty(),
                3 if is_for_encoding => self.adds_dummy_prefix = value.flag()?,
                4 if is_for_encoding => self.removes_extra_white_space = value.flag()?,
                5 if is_for_encoding => self.escapes_white_space = value.flag()?,
                _ => {}
            }
            Some(())
        })?;
        self.character_map = self.character_map.or(has_map.then_some(name));
        Some(())
    }

    fn check(&self) -> Result<()> {
        let odd_token = |is_odd: fn(&ListedToken<'_>) -> bool| {
            self.tokens
                .iter()
                .find(|token| is_odd(token))
                .map(|token| excerpt(token.text.as_bytes()))
        };
        let problem = if self.model_type != Some(BPE) {
            let kind = if self.model_type == Some(1) { "a Unigram" } else { "a word or character" };
            format!("is {kind} model, not a BPE")
        } else if let Some(name) = self.character_map {
            format!("has the normalization rule {}", excerpt(name.as_bytes()))
        } else if self.treats_white_space_as_suffix {
            "has `treat_whitespace_as_suffix` on".to_owned()
        } else if !self.escapes_white_space {
            "has `escape_whitespaces` off".to_owned()
        } else if let Some(text) = odd_token(|t| t.kind == kind::UNUSED && t.text != "\0") {
            format!("has the unused token {text}")
        } else if let Some(text) =
            odd_token(|t| t.is_defined_with_space()).filter(|_| self.removes_extra_white_space)
        {
            format!("removes extra spaces, and has a space in the user-defined token {text}")
        } else {
            return Ok(());
        };
        Err(Error::Unsupported(format!(
            "this SentencePiece model {problem}, which corebpe cannot reproduce exactly; use the \
             sentencepiece library for it"
        )))
    }

    fn normal_steps(&self) -> Vec<NormalStep> {
        let squeeze = |pattern, with: &str| {
            let step =
                NormalStep::ReplaceMatches { regex: Regex::fancy(pattern), with: with.into() };
            self.removes_extra_white_space.then_some(step)
        };
        let prefix = self.adds_dummy_prefix.then(|| NormalStep::Prepend(" ".into()));
        let mark = Some(NormalStep::MarkSpaces);
        let steps = [squeeze(r"\A +", ""), squeeze(" +", " "), prefix, mark, squeeze(r" +\z", "")];
        steps.into_iter().flatten().collect()
    }
}

/// If `shows_special` is set, the control tokens and the unknown token are special tokens that decode
/// to their text, as in transformers. Otherwise they decode as in sentencepiece.
pub(super) fn read(contents: &[u8], shows_special: bool, release: Release) -> Result<Definition> {
    let mut model = parse(contents).ok_or_else(|| {
        invalid("this SentencePiece model is damaged or cut short; download it again")
    })?;
    model.check()?;
    if model.byte_fallback && release == Release::Current {
        // sentencepiece cannot look up a token that is NUL, so that character gets its byte token.
        let nul = model.tokens.iter_mut().filter(|token| token.text == "\0");
        nul.for_each(|token| token.kind = kind::UNUSED);
    }
    let mut vocab = Vocab::from_list(model.tokens.iter().map(|token| token.text))?;
    let first_space = match (model.removes_extra_white_space, model.adds_dummy_prefix) {
        (true, _) => FirstSpace::OfFirstTokens,
        (false, true) => FirstSpace::OfFirstToken,
        (false, false) => FirstSpace::Kept,
    };
    let is_control = |&id: &u32| model.tokens[id as usize].kind == kind::CONTROL;
    let [bos, eos, pad] = model.role_texts.map(|text| vocab.id(text).filter(is_control));
    let mut rules = Rules {
        dialect: Dialect::SentencePiece,
        alphabet: Alphabet::Characters { mark: Some(MARK) },
        normalize: model.normal_steps(),
        decoding: Decoding { first_space, hides_special: !shows_special, names_bytes: false },
        ..Rules::default()
    };
    for (id, token) in (0..).zip(&model.tokens) {
        if token.kind == kind::UNKNOWN {
            rules.unknown = (!model.byte_fallback).then_some(Unknown { id, fuses: true });
        }
        if token.kind == kind::UNKNOWN && !shows_special {
            rules.decode_only.push((id, model.unknown_surface.to_owned()));
        } else if let kind::UNKNOWN | kind::CONTROL | kind::USER_DEFINED = token.kind
            && !token.is_defined_with_space()
        {
            let (text, special) = (token.text.to_owned(), token.kind != kind::USER_DEFINED);
            vocab.add(AddedToken { text, special, normalized: !special, ..AddedToken::default() });
        }
    }
    if rules.unknown.is_none() && !model.byte_fallback {
        return Err(invalid("this SentencePiece model has no unknown token; download it again"));
    }
    let scores = model.tokens.iter().map(|t| (t.kind == kind::NORMAL).then_some(t.score));
    let (byte_fallback, scores) = (model.byte_fallback, Some(scores.collect()));
    let description = Description { roles: Roles { bos, eos, pad }, ..Description::default() };
    let mut definition = vocab.finish(
        &VocabOptions { byte_fallback, scores, ..VocabOptions::default() },
        rules,
        description,
    )?;
    if release == Release::Current && known_encodings::starts_each_text(&definition.tokens) {
        definition.rules.markers = Markers::starting_with(bos);
    }
    definition.canonical()
}
