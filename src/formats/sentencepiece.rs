//! Reads a SentencePiece `.model` file of the BPE or Unigram kind. The field numbers and the defaults are those
//! of sentencepiece's `sentencepiece_model.proto`.

use super::known_encodings;
use super::protobuf::for_each_field;
use super::release::Release;
use super::vocab::{Vocab, VocabOptions};
use crate::definition::character_map::CharacterMap;
use crate::definition::model::{Score, Unigram};
use crate::definition::{
    AddedToken, Alphabet, Decoding, Definition, Description, Dialect, FirstSpace, Markers, Model,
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

const UNIGRAM: u64 = 1;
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
    /// It is empty if the normalizer has none.
    character_map: &'a [u8],
    has_denormalizer: bool,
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
        self.model_type.get_or_insert(UNIGRAM);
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
        for_each_field(message, |number, value| {
            match number {
                2 if is_for_encoding => self.character_map = value.bytes()?,
                2 => self.has_denormalizer = !value.bytes()?.is_empty(),
                3 if is_for_encoding => self.adds_dummy_prefix = value.flag()?,
                4 if is_for_encoding => self.removes_extra_white_space = value.flag()?,
                5 if is_for_encoding => self.escapes_white_space = value.flag()?,
                _ => {}
            }
            Some(())
        })
    }

    fn is_unigram(&self) -> bool {
        self.model_type == Some(UNIGRAM)
    }

    fn character_map(&self) -> Result<Option<CharacterMap>> {
        let defined = self.tokens.iter().filter(|token| token.kind == kind::USER_DEFINED);
        let parse = || {
            CharacterMap::parse(
                self.character_map,
                defined.map(|token| token.text.into()).collect(),
            )
        };
        (!self.character_map.is_empty()).then(parse).transpose()
    }

    /// Whether `map` would give another text here, where spaces are added and removed in steps of their own.
    fn entangles_spaces(&self, map: &CharacterMap) -> bool {
        match self.removes_extra_white_space {
            true => map.replacements().any(|text| text.contains("  ")),
            false => map.walk(b" ").depth > 0 || map.kept.iter().any(|text| text.starts_with(' ')),
        }
    }

    fn check(&self, map: Option<&CharacterMap>) -> Result<()> {
        let odd_token = |is_odd: fn(&ListedToken<'_>) -> bool| {
            self.tokens
                .iter()
                .find(|token| is_odd(token))
                .map(|token| excerpt(token.text.as_bytes()))
        };
        let problem = if !matches!(self.model_type, Some(UNIGRAM | BPE)) {
            "is a word or character model".to_owned()
        } else if self.has_denormalizer {
            "has rules that rewrite decoded text".to_owned()
        } else if map.is_some_and(|map| self.entangles_spaces(map)) {
            "has a normalization rule for spaces".to_owned()
        } else if self.treats_white_space_as_suffix {
            "has `treat_whitespace_as_suffix` on".to_owned()
        } else if !self.escapes_white_space {
            "has `escape_whitespaces` off".to_owned()
        } else if let Some(text) =
            odd_token(|t| t.kind == kind::UNUSED && t.text != "\0").filter(|_| !self.is_unigram())
        {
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

    fn normal_steps(&self, map: Option<CharacterMap>) -> Vec<NormalStep> {
        let squeeze = |pattern, with: &str| {
            let step =
                NormalStep::ReplaceMatches { regex: Regex::fancy(pattern), with: with.into() };
            self.removes_extra_white_space.then_some(step)
        };
        let prefix = self.adds_dummy_prefix.then(|| NormalStep::Prepend(" ".into()));
        let mark = Some(NormalStep::MarkSpaces);
        let map = map.map(NormalStep::CharacterMap);
        // A text that the map erases still gets its prefix, unless extra spaces are removed.
        let (early, late) =
            if self.removes_extra_white_space { (None, prefix) } else { (prefix, None) };
        let steps = [
            early,
            map,
            squeeze(r"\A +", ""),
            squeeze(" +", " "),
            late,
            mark,
            squeeze(r" +\z", ""),
        ];
        steps.into_iter().flatten().collect()
    }

    /// A user-defined token competes with the others, with a score that favours it.
    fn unigram(&self) -> Unigram {
        let score = |token: &ListedToken<'_>| match token.kind {
            kind::USER_DEFINED => (0.1 * (token.text.len() - 1) as f64) as f32,
            _ => token.score,
        };
        let normal = self.tokens.iter().filter(|token| token.kind == kind::NORMAL);
        let lowest = normal.map(|token| token.score).fold(f32::MAX, f32::min);
        let scores = self.tokens.iter().map(|token| Score::new(score(token).into()));
        let unknown_score = Score::new((lowest - Score::UNKNOWN_PENALTY as f32).into());
        Unigram { scores: Vec::from_iter(scores).into(), unknown_score }
    }
}

/// If `shows_special` is set, the control tokens and the unknown token are special tokens that decode
/// to their text, as in transformers. Otherwise they decode as in sentencepiece.
pub(super) fn read(contents: &[u8], shows_special: bool, release: Release) -> Result<Definition> {
    let mut model = parse(contents).ok_or_else(|| {
        invalid("this SentencePiece model is damaged or cut short; download it again")
    })?;
    let map = model.character_map()?;
    model.check(map.as_ref())?;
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
        normalize: model.normal_steps(map),
        decoding: Decoding { first_space, hides_special: !shows_special, ..Decoding::default() },
        ..Rules::default()
    };
    for (id, token) in (0..).zip(&model.tokens) {
        if token.kind == kind::UNKNOWN {
            rules.unknown =
                (!model.byte_fallback || model.is_unigram()).then_some(Unknown { id, fuses: true });
        }
        if token.kind == kind::UNKNOWN && !shows_special {
            rules.decode_only.push((id, model.unknown_surface.to_owned()));
        } else if let kind::UNKNOWN | kind::CONTROL | kind::USER_DEFINED = token.kind
            && !token.is_defined_with_space()
            && !(token.kind == kind::USER_DEFINED && model.is_unigram())
        {
            let (text, special) = (token.text.to_owned(), token.kind != kind::USER_DEFINED);
            vocab.add(AddedToken { text, special, normalized: !special, ..AddedToken::default() });
        }
    }
    if rules.unknown.is_none() && !model.byte_fallback {
        return Err(invalid("this SentencePiece model has no unknown token; download it again"));
    }
    let description = Description { roles: Roles { bos, eos, pad }, ..Description::default() };
    if model.is_unigram() {
        let can_match =
            |id| matches!(model.tokens[id as usize].kind, kind::NORMAL | kind::USER_DEFINED);
        let unigram = Model::Unigram(model.unigram());
        return vocab.finish_unmerged(unigram, model.byte_fallback, can_match, rules, description);
    }
    let scores = model.tokens.iter().map(|t| (t.kind == kind::NORMAL).then_some(t.score));
    let (byte_fallback, scores) = (model.byte_fallback, Some(scores.collect()));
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
