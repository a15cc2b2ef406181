//! Writes the body of the stored form, and notes which version can hold it.

use std::collections::BTreeMap;

use crate::definition::alphabet::Alphabet;
use crate::definition::decoding::Joining;
use crate::definition::definition::Definition;
use crate::definition::description::Description;
use crate::definition::dialect::Dialect;
use crate::definition::markers::PairSlot;
use crate::definition::merges::Merges;
use crate::definition::model::{Model, Score, Unigram, WordPiece};
use crate::definition::rules::Rules;
use crate::definition::steps::{
    Behavior, BertSteps, Delimiter, NormalStep, Regex, SplitStep, Syntax, UnicodeForm,
};
use crate::definition::tokens::Tokens;

/// The last version of Unicode that version 1 of the stored form has.
const UNICODE_OF_VERSION_1: u8 = 16;

/// The first versions that hold a description's roles, and its chat templates.
pub(super) const ROLES_VERSION: u32 = 2;
pub(super) const CHAT_VERSION: u32 = 3;

pub(super) struct StoredWriter {
    pub bytes: Vec<u8>,
    /// The lowest version that has everything that was written.
    pub version: u32,
    /// The parts of a description that came after this version are left out.
    described_in: u32,
}

impl StoredWriter {
    pub fn new(described_in: u32) -> Self {
        Self { bytes: Vec::new(), version: 1, described_in }
    }

    /// What to write for a part of the description that came with `version`. Every part must pass
    /// through here, so that the fingerprint from before that version can still be worked out.
    fn described<T: Clone + Default + PartialEq>(&mut self, version: u32, part: &T) -> T {
        let part = if version <= self.described_in { part.clone() } else { T::default() };
        self.require(version, part != T::default());
        part
    }

    fn require(&mut self, version: u32, is_needed: bool) {
        if is_needed {
            self.version = self.version.max(version);
        }
    }

    /// Writes a number as LEB128: seven bits per byte, lowest bits first. Every byte but the last
    /// has its top bit set.
    fn number(&mut self, number: impl Into<u32>) {
        let mut number = number.into();
        while number >= 0x80 {
            self.bytes.push(number as u8 | 0x80);
            number >>= 7;
        }
        self.bytes.push(number as u8);
    }

    fn string(&mut self, bytes: impl AsRef<[u8]>) {
        self.number(bytes.as_ref().len() as u32);
        self.bytes.extend_from_slice(bytes.as_ref());
    }

    /// Writes a tag that version 1 does not have.
    fn new_tag(&mut self, tag: u8) {
        self.require(2, true);
        self.number(tag);
    }

    /// Writes a tag that came with WordPiece and Unigram.
    fn encoder_tag(&mut self, tag: u8) {
        self.require(6, true);
        self.number(tag);
    }

    fn score(&mut self, score: &Score) {
        self.bytes.extend(score.0.to_le_bytes());
    }

    fn list<T>(&mut self, items: &[T], write: impl Fn(&mut Self, &T)) {
        self.number(items.len() as u32);
        items.iter().for_each(|item| write(self, item));
    }

    pub fn tokens(&mut self, tokens: &Tokens) {
        self.number(tokens.iter().count() as u32);
        let mut next_id = 0;
        for (id, token) in tokens.iter() {
            self.number(id - next_id);
            self.string(token);
            next_id = id + 1;
        }
    }

    fn model(&mut self, model: &Model) {
        match model {
            Model::Bpe(Merges::ByRank) => self.number(0u8),
            Model::Bpe(Merges::Listed { pairs, whole_pieces_first }) => {
                self.number(1 + u8::from(*whole_pieces_first));
                self.list(pairs, |out, pair| pair.iter().for_each(|&id| out.number(id)));
            }
            Model::Bpe(Merges::ByScore(priorities)) => {
                self.new_tag(3);
                self.list(priorities, |out, &priority| out.number(priority));
            }
            Model::WordPiece(WordPiece { prefix, max_characters }) => {
                self.encoder_tag(4);
                self.string(prefix);
                self.number(*max_characters);
            }
            Model::Unigram(Unigram { scores, unknown_score }) => {
                self.encoder_tag(5);
                self.list(scores, Self::score);
                self.score(unknown_score);
            }
        }
    }

    fn flags(&mut self, flags: &[bool]) {
        self.number(flags.iter().rfold(0, |bits, &flag| bits << 1 | u8::from(flag)));
    }

    fn regex(&mut self, regex: &Regex) {
        self.string(&regex.text);
        self.number(regex.syntax == Syntax::Oniguruma);
    }

    fn normal_step(&mut self, step: &NormalStep) {
        match step {
            NormalStep::Unicode(normalization) => {
                self.require(2, normalization.unicode > UNICODE_OF_VERSION_1);
                match normalization.form {
                    UnicodeForm::Nfc => self.number(0u8),
                    UnicodeForm::Nfkc => self.number(1u8),
                    UnicodeForm::Nfd => self.encoder_tag(7),
                    UnicodeForm::Nfkd => self.encoder_tag(8),
                }
                self.number(normalization.unicode);
            }
            NormalStep::Lowercase => self.new_tag(2),
            NormalStep::Prepend(text) => {
                self.new_tag(3);
                self.string(text);
            }
            NormalStep::Replace { text, with } => {
                self.new_tag(4);
                self.string(text);
                self.string(with);
            }
            NormalStep::ReplaceMatches { regex, with } => {
                self.new_tag(5);
                self.regex(regex);
                self.string(with);
            }
            NormalStep::MarkSpaces => self.new_tag(6),
            &NormalStep::Bert(BertSteps {
                cleans,
                spaces_ideographs,
                strips_accents,
                lowercases,
            }) => {
                self.encoder_tag(9);
                self.flags(&[cleans, spaces_ideographs, strips_accents, lowercases]);
            }
            NormalStep::CharacterMap(map) => {
                self.encoder_tag(10);
                self.string(map.to_bytes());
                self.list(&map.kept, |out, text| out.string(text));
            }
        }
    }

    fn split_step(&mut self, step: &SplitStep, pattern_syntax: Syntax) {
        match step {
            SplitStep::Pattern(pattern) => {
                self.number(0u8);
                self.string(pattern);
            }
            SplitStep::Digits { individually } => self.number(1 + u8::from(*individually)),
            SplitStep::PrefixSpace => self.number(3u8),
            SplitStep::Delimiter(Delimiter { regex, invert, behavior }) => {
                if regex.syntax == pattern_syntax && *behavior != Behavior::Isolated {
                    self.number(4u8);
                    self.string(&regex.text);
                } else {
                    self.new_tag(5);
                    self.regex(regex);
                }
                self.number(*invert);
                self.number(*behavior as u8);
            }
            SplitStep::MarkSpaces(prefixed) => {
                self.new_tag(6);
                self.number(*prefixed as u8);
            }
            SplitStep::BeforeMarks => self.new_tag(7),
            SplitStep::Letters => self.new_tag(8),
            SplitStep::Words { isolates_punctuation } => {
                self.encoder_tag(9 + u8::from(*isolates_punctuation));
            }
        }
    }

    pub fn definition(&mut self, Definition { tokens, model, rules, description }: &Definition) {
        self.tokens(tokens);
        self.model(model);
        self.tail(rules, description);
    }

    /// Writes the rules that version 1 has.
    fn first_rules(&mut self, rules: &Rules) {
        self.number(rules.dialect as u8);
        self.list(&rules.normalize, Self::normal_step);
        self.list(&rules.split, |out, step| {
            out.split_step(step, rules.conventions().pattern_syntax)
        });
        self.list(&rules.added, |out, token| {
            out.number(token.id);
            out.string(&token.text);
            out.flags(&[
                token.special,
                token.normalized,
                token.single_word,
                token.lstrip,
                token.rstrip,
                token.verbatim,
            ]);
            out.require(4, token.verbatim);
        });
        self.list(&rules.decode_only, |out, (id, text)| {
            out.require(2, text.is_empty());
            out.number(*id);
            out.string(text);
        });
        for ids in [&rules.markers.prefix, &rules.markers.suffix] {
            self.list(ids, |out, &id| out.number(id));
        }
    }

    /// Writes the rules and the description. Each version added its parts at the end, so the two mix.
    pub fn tail(&mut self, rules: &Rules, description: &Description) {
        self.first_rules(rules);
        let appendix = Self::appendix(rules);
        self.require(2, !matches!(rules.dialect, Dialect::Tiktoken | Dialect::Tokenizers));
        self.require(2, rules.normalize.len() > 1 || appendix != Self::appendix(&Rules::default()));
        self.require(5, rules.splits_special);
        self.require(6, rules.decoding.joining != Joining::Nothing);

        let Description { roles, is_end_in_doubt, chat, pair, trims_offsets, settings } =
            description;
        let roles = self.described(ROLES_VERSION, roles);
        // Before version 5, named tokens were kept only beside a template.
        let chat = self.described(if chat.is_empty() { 5 } else { CHAT_VERSION }, chat);
        let is_end_in_doubt = self.described(5, is_end_in_doubt);
        let pair = self.described(5, pair);
        let trims_offsets = self.described(5, trims_offsets);
        let settings = self.described(5, settings);

        if self.version >= 2 {
            for role in [roles.bos, roles.eos, roles.pad] {
                self.list(role.as_slice(), |out, &id| out.number(id));
            }
            self.bytes.extend(appendix);
        }
        if self.version >= 3 {
            self.named_texts(&chat.sources);
            self.named_texts(&chat.named_tokens);
        }
        if self.version >= 5 {
            self.flags(&[rules.splits_special, is_end_in_doubt]);
            self.list(&pair, Self::pair_slot);
            self.list(trims_offsets.as_slice(), |out, &has_prefix| out.number(has_prefix));
            self.named_texts(&settings);
        }
        if self.version >= 6 {
            self.number(rules.decoding.joining as u8);
        }
    }

    fn pair_slot(&mut self, &(slot, token_type): &(PairSlot, u32)) {
        match slot {
            PairSlot::First => self.number(0u8),
            PairSlot::Second => self.number(1u8),
            PairSlot::Id(id) => {
                self.number(2u8);
                self.number(id);
            }
        }
        self.number(token_type);
    }

    fn named_texts(&mut self, texts: &BTreeMap<String, String>) {
        self.list(&Vec::from_iter(texts), |out, (name, text)| {
            out.string(name);
            out.string(text);
        });
    }

    /// The rules that version 2 adds.
    fn appendix(Rules { alphabet, unknown, byte_tokens, decoding, .. }: &Rules) -> Vec<u8> {
        let mut out = Self::new(0);
        match alphabet {
            Alphabet::Bytes => out.number(0u8),
            Alphabet::EndOfWord(suffix) => {
                out.number(1u8);
                out.string(suffix);
            }
            Alphabet::Characters { mark } => {
                out.number(2u8);
                out.list(mark.as_slice(), |out, &mark| out.number(mark));
            }
        }
        out.list(unknown.as_slice(), |out, unknown| {
            out.number(unknown.id);
            out.number(unknown.fuses);
        });
        out.list(byte_tokens, |out, &(id, byte)| {
            out.number(id);
            out.number(byte);
        });
        out.number(decoding.first_space as u8);
        out.flags(&[decoding.hides_special, decoding.names_bytes]);
        out.bytes
    }
}
