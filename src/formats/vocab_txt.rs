//! Reads BERT's `vocab.txt`, which has one token on each line. All else comes from the model's
//! configuration, so the result has BERT's usual steps until that is applied.

use std::path::Path;

use super::file::{mistaken_file, without_bom};
use super::vocab::Vocab;
use crate::definition::model::WordPiece;
use crate::definition::{
    Alphabet, BertSteps, Decoding, Definition, Description, Dialect, Joining, Model, NormalStep,
    Rules, SplitStep, Unknown,
};
use crate::error::{Result, invalid};

pub(super) const NAME: &str = "vocab.txt";

pub(super) fn recognizes(path: &Path, contents: &[u8]) -> bool {
    let contents = without_bom(contents);
    let is_rank = |line: &[u8]| line.trim_ascii().split(|&byte| byte == b' ').count() == 2;
    let first_line = contents.split(|&byte| byte == b'\n').next().unwrap_or_default();
    first_line.trim_ascii() == b"[PAD]"
        || path.ends_with(NAME) && !is_rank(first_line) && !contents.starts_with(b"{\"")
}

pub(super) fn read(contents: &[u8]) -> Result<Definition> {
    let contents = without_bom(contents);
    // MPNet's first token looks like the start of a web page.
    if let Some(problem) = mistaken_file(contents).filter(|_| !contents.starts_with(b"<s>")) {
        return Err(invalid(problem));
    }
    let text = simdutf8::compat::from_utf8(contents).map_err(|cause| {
        let line = 1 + memchr::memchr_iter(b'\n', &contents[..cause.valid_up_to()]).count();
        invalid(format!("line {line} is not UTF-8; save the file as UTF-8, or download it again"))
    })?;
    let lines = || text.trim_ascii_end().lines();
    // A blank line takes an id, and one in real files may hold a character that counts as white space.
    if let Some(index) = lines()
        .position(str::is_empty)
        .filter(|_| lines().filter(|line| line.is_empty()).nth(1).is_some())
    {
        return Err(invalid(format!(
            "line {} and later ones are blank, and each would shift the ids after it; download the file again",
            index + 1
        )));
    }
    let vocab = Vocab::with_repeats(lines().map(str::trim_end));
    let id = ["[UNK]", "<unk>"].into_iter().find_map(|text| vocab.id(text));
    let id = id.ok_or_else(|| invalid("no line is [UNK], so this is not a whole WordPiece vocabulary; name the model's tokenizer.json"))?;
    let steps =
        BertSteps { cleans: true, spaces_ideographs: true, strips_accents: true, lowercases: true };
    let rules = Rules {
        dialect: Dialect::Tokenizers,
        alphabet: Alphabet::Characters { mark: None },
        normalize: vec![NormalStep::Bert(steps)],
        split: vec![SplitStep::Words { isolates_punctuation: true }],
        unknown: Some(Unknown { id, fuses: false }),
        decoding: Decoding { joining: Joining::TidyWords, ..Decoding::default() },
        ..Rules::default()
    };
    let model = Model::WordPiece(WordPiece { prefix: "##".into(), max_characters: 100 });
    vocab.finish_unmerged(model, false, |_| true, rules, Description::default())
}
