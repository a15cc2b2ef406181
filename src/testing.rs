//! Random texts and vocabularies for the property tests.

use std::collections::{BTreeSet, HashMap};

use fastrand::Rng;

use crate::definition::merges::Merges;
use crate::definition::model::{Score, Unigram, WordPiece};
use crate::definition::tokens::{Tokens, TokensBuilder};
use crate::definition::{
    Alphabet, Definition, Dialect, Model, NormalStep, Prefixed, Rules, SplitStep, Unknown,
};

/// The fragments that test texts are made of. They include a member of every character class that a
/// grammar or a normalizer treats specially.
#[rustfmt::skip]
const ATOMS: &[&str] = &[
    "a", "s", "t", "e", "l", "re", "ll", "word", "A", "S", "L", "VE", "Word", "é", "É", "ſ", "ǅ",
    "ʰ", "я", "ѐ", "Я", "ѡ", "中", "文", "䷀", "一", "龥", "龦", "の", "ー", "・", "\u{3040}",
    "\u{3099}", "한", "ᄒ", "ᅡ", "ᆫ", "ह", "ि", "\u{94d}", "𝐀", "𝐚", "𠀀", "\u{301}", "\u{323}",
    "\u{338}", "\u{fe0f}", "\u{212b}", "ﬁ", "1", "23", "٣", "９", "½", "𝟘", "\u{11de0}", " ", " ",
    " ", "  ", "\t", "\u{b}", "\u{85}", "\u{a0}", "\u{2000}", "\u{3000}", "\n", "\n", "\r", "\r\n",
    "'", "'", "'s", "'LL", "/", "!", ".", "=", "-", "_", "，", "’", "🦀", "\0", "\u{1c}", "\u{7f}",
    "\u{200d}", "\u{feff}", "\u{10ffff}", "〇", "〡", "々", "⺀", "㐀", "\u{f900}", "\u{16ff0}", "。",
    "ß", "÷", "α", "ώ", "Ϗ", "Ϋ", "ゖ", "゠", "カ", "ヺ",
];

/// A random text of up to `atoms` picks from [`ATOMS`]. Each text uses only a small random subset
/// of them, so that rare atoms often end up side by side. A few picks are repeated to make long
/// runs.
pub(crate) fn tricky_text(random: &mut Rng, atoms: usize) -> String {
    let alphabet: Vec<&str> =
        (0..random.usize(1..16)).map(|_| ATOMS[random.usize(..ATOMS.len())]).collect();
    let mut text = String::new();
    for _ in 0..random.usize(..=atoms) {
        let repeats = match random.u32(..20_000) {
            0 => random.usize(..6_000),
            1..300 => random.usize(..80),
            _ => 1,
        };
        text += &alphabet[random.usize(..alphabet.len())].repeat(repeats);
    }
    text
}

/// Each alphabet is tiny, so that random tokens are likely to occur in random texts.
pub(crate) const ALPHABETS: [&str; 9] =
    ["a", "ab", "abc ", "aé ", "яюé", "中串丸", "a中я ", "中𠀀", "\0! "];

pub(crate) fn text_of(random: &mut Rng, alphabet: &[char], max_len: usize) -> String {
    (0..random.usize(..=max_len)).map(|_| alphabet[random.usize(..alphabet.len())]).collect()
}

/// A vocabulary of all 256 bytes, plus random substrings of a random text. A token may start or end
/// in the middle of a character.
///
/// The ids have gaps. The merge order ranges from shortest first to heavily shuffled. So some
/// tokens rank before their own halves, and merging cannot reach some at all.
pub(crate) fn random_vocabulary(random: &mut Rng, alphabet: &[char]) -> (Tokens, Merges) {
    let mut tokens: Vec<Vec<u8>> = (0..=255).map(|byte| vec![byte]).collect();
    let (sample, longest) = (text_of(random, alphabet, 300).repeat(2) + "ab", random.usize(2..20));
    for _ in 0..random.usize(..400) {
        let rest = &sample.as_bytes()[random.usize(..sample.len() - 1)..];
        let len = random.usize(2..=longest).min(random.usize(2..=longest)).min(rest.len());
        if !tokens.iter().any(|token| *token == rest[..len]) {
            tokens.push(rest[..len].to_vec());
        }
    }
    let disorder = [1, 3, 30][random.usize(..3)];
    tokens.sort_by_cached_key(|token| 100 * token.len() + random.usize(..100 * disorder));

    let mut ids: Vec<u32> = (0..tokens.len() as u32).map(|i| 3 * i + random.u32(..3)).collect();
    let mut merges = Merges::ByRank;
    if random.bool() {
        random.shuffle(&mut ids);
        let id_of: HashMap<&[u8], u32> =
            tokens.iter().map(Vec::as_slice).zip(ids.clone()).collect();
        let splits = tokens.iter().flat_map(|token| (1..token.len()).map(|at| token.split_at(at)));
        let pairs =
            splits.filter_map(|(left, right)| Some([*id_of.get(left)?, *id_of.get(right)?]));
        let pairs = pairs.filter(|_| random.u8(..) > 40).collect();
        merges = Merges::Listed { pairs: Vec::into(pairs), whole_pieces_first: random.bool() };
    }
    let mut builder = TokensBuilder::default();
    tokens.iter().zip(ids).for_each(|(token, id)| builder.push(token, id.into(), 0).unwrap());
    (builder.finish().unwrap(), merges)
}

/// A SentencePiece-style vocabulary of random substrings of a random text. Some characters have no
/// token. Many scores may be tied.
fn random_character_vocabulary(
    random: &mut Rng,
    alphabet: &[char],
    has_byte_tokens: bool,
) -> (Tokens, Merges) {
    let sample: Vec<char> = (text_of(random, alphabet, 300).repeat(2) + "ab").chars().collect();
    let known = alphabet.iter().filter(|&&character| character == ' ' || random.u8(..) > 30);
    let mut texts: Vec<String> = known.chain(&['b']).map(char::to_string).collect();
    for _ in 0..random.usize(..200) {
        let rest = &sample[random.usize(..sample.len() - 1)..];
        texts.push(rest.iter().take(random.usize(2..=8).min(random.usize(2..=8))).collect());
    }
    let bytes = (0..=255).filter(|_| has_byte_tokens).map(|byte| vec![byte]);
    let tokens: BTreeSet<Vec<u8>> =
        texts.into_iter().map(String::into_bytes).chain(bytes).collect();
    let mut tokens = Vec::from_iter(tokens);
    random.shuffle(&mut tokens);

    let mut builder = TokensBuilder::default();
    (0..).zip(&tokens).for_each(|(id, token)| builder.push(token, id, 0).unwrap());
    let spread = [1, 20, 1_000, 1_000_000][random.usize(..4)];
    let priority = |token: &Vec<u8>| token.len() as u32 * spread / 3 + random.u32(..spread);
    let priorities: Vec<u32> = tokens.iter().map(priority).collect();
    if random.bool() {
        return (builder.finish().unwrap(), Merges::ByScore(Vec::into(priorities)));
    }
    let id_of = |text: &str| Some(tokens.iter().position(|token| token == text.as_bytes())? as u32);
    let texts = tokens.iter().filter_map(|token| str::from_utf8(token).ok());
    let splits =
        texts.flat_map(|text| text.char_indices().skip(1).map(|(at, _)| text.split_at(at)));
    let mut splits: Vec<_> = splits.collect();
    splits.sort_by_cached_key(|&(left, right)| {
        id_of(&[left, right].concat()).map(|id| priorities[id as usize])
    });
    let pairs = splits.iter().filter_map(|(left, right)| Some([id_of(left)?, id_of(right)?]));
    let merges = Merges::Listed {
        pairs: Vec::from_iter(pairs).into(),
        whole_pieces_first: random.u8(..) < 50,
    };
    (builder.finish().unwrap(), merges)
}

/// A SentencePiece-style definition, and the characters to make its texts of.
pub(crate) fn random_character_definition(
    random: &mut Rng,
    round: usize,
) -> (Definition, Vec<char>) {
    let mut alphabet: Vec<char> = ALPHABETS[round % ALPHABETS.len()].chars().collect();
    alphabet.extend((!alphabet.contains(&' ')).then_some(' '));
    let has_byte_tokens = random.bool();
    let (tokens, merges) = random_character_vocabulary(random, &alphabet, has_byte_tokens);
    let is_by_score = matches!(merges, Merges::ByScore(_));
    let unknown = Unknown { id: 9_999, fuses: random.bool() };
    let mut rules = Rules {
        dialect: Dialect::Tokenizers,
        alphabet: Alphabet::Characters { mark: Some('▁') },
        unknown: (!has_byte_tokens && (is_by_score || random.bool())).then_some(unknown),
        decode_only: vec![(unknown.id, "<unk>".into())],
        ..Rules::default()
    };
    match Prefixed::ALL.get(random.usize(..4)) {
        Some(&prefixed) => rules.split.push(SplitStep::MarkSpaces(prefixed)),
        None => rules.normalize = vec![NormalStep::Prepend(" ".into()), NormalStep::MarkSpaces],
    }
    alphabet.extend(['▁', 'z', '🦀'].into_iter().filter(|_| random.bool()));
    (Definition::new(tokens, Model::Bpe(merges), rules).unwrap(), alphabet)
}

/// A WordPiece or Unigram definition whose unknown token is 0, and the characters to make its texts of.
pub(crate) fn random_unmerged_definition(
    random: &mut Rng,
    round: usize,
) -> (Definition, Vec<char>) {
    let mut alphabet: Vec<char> = ALPHABETS[round % ALPHABETS.len()].chars().chain([' ']).collect();
    let (is_unigram, mut tokens) = (random.bool(), TokensBuilder::default());
    for (id, token) in random_character_vocabulary(random, &alphabet, false).0.iter() {
        // A space at the start of a token stands for WordPiece's prefix.
        let continued =
            token.strip_prefix(b" ").filter(|_| !is_unigram).map(|rest| [b"##", rest].concat());
        tokens.push(continued.as_deref().unwrap_or(token), u64::from(id) + 1, 0).unwrap();
    }
    let tokens = tokens.finish().unwrap();
    let words = SplitStep::Words { isolates_punctuation: random.bool() };
    let mut rules = Rules {
        dialect: Dialect::Tokenizers,
        alphabet: Alphabet::Characters { mark: is_unigram.then_some('▁') },
        split: vec![words],
        unknown: Some(Unknown { id: 0, fuses: is_unigram }),
        decode_only: vec![(0, "<unk>".into())],
        ..Rules::default()
    };
    let model = if is_unigram {
        rules.split.truncate(random.usize(..2));
        rules.split.push(SplitStep::MarkSpaces(Prefixed::Always));
        rules.split.extend(random.bool().then_some(SplitStep::BeforeMarks));
        // Tenths make ties, which rounding may break.
        let scores = (0..tokens.id_limit()).map(|_| Score::new(-0.1 * f64::from(random.u8(1..30))));
        Model::Unigram(Unigram {
            scores: Vec::from_iter(scores).into(),
            unknown_score: Score::new(-13.0),
        })
    } else {
        Model::WordPiece(WordPiece {
            prefix: "##".into(),
            max_characters: [4, 100][random.usize(..2)],
        })
    };
    alphabet.extend(['▁', 'z', '，', '\u{3000}'].into_iter().filter(|_| random.bool()));
    (Definition::new(tokens, model, rules).unwrap(), alphabet)
}
