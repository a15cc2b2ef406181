//! The tokenizer that a new vocabulary grows from. It has the special tokens and the 256 bytes, with
//! the ids that tokenizers' trainer gives them.

use crate::definition::byte_level::LETTERS;
use crate::definition::merges::Merges;
use crate::definition::tokens::TokensBuilder;
use crate::definition::{
    Behavior, Definition, Delimiter, Description, Model, Regex, Roles, Rules, SplitStep, patterns,
};
use crate::engine::Engine;
use crate::error::{Result, refused};
use crate::pipeline::split_alike;

const NAMED_PATTERNS: [(&str, &[&str]); 12] = [
    ("gpt2", &[patterns::GPT2]),
    ("r50k", &[patterns::R50K]),
    ("p50k", &[patterns::R50K]),
    ("cl100k", &[patterns::CL100K]),
    ("o200k", &[patterns::O200K]),
    ("qwen", &[patterns::QWEN]),
    ("qwen3.5", &[patterns::QWEN3_5]),
    ("llama3", &[patterns::LLAMA3]),
    ("llama4", &[patterns::O200K]),
    ("tekken", &[patterns::TEKKEN]),
    ("kimi", &[patterns::KIMI]),
    ("deepseek", &patterns::DEEPSEEK),
];

/// `pattern` is a known name, or a regex in tiktoken's syntax.
pub(crate) fn blank(pattern: &str, special_tokens: &[&str]) -> Result<Engine> {
    let mut bytes = Vec::from_iter(0..=u8::MAX);
    bytes.sort_by_key(|&byte| LETTERS[usize::from(byte)]);
    let mut tokens = TokensBuilder::default();
    for (id, byte) in (special_tokens.len() as u64..).zip(bytes) {
        tokens.push(&[byte], id, 0)?;
    }
    let [bos, eos, pad] = ["bos", "eos", "pad"].map(|role| {
        let is_named =
            |text: &&str| text.trim_matches(['<', '>', '|', '[', ']']).eq_ignore_ascii_case(role);
        special_tokens.iter().position(is_named).map(|id| id as u32)
    });
    let specials = special_tokens.iter().map(|&text| text.to_owned()).zip(0..);
    let blank = Definition {
        rules: Rules::splitting_by(split_steps(pattern)?, specials),
        tokens: tokens.finish()?,
        model: Model::Bpe(Merges::ByRank),
        description: Description { roles: Roles { bos, eos, pad }, ..Description::default() },
    };
    Engine::compile(blank.canonical()?)
}

fn split_steps(pattern: &str) -> Result<Vec<SplitStep>> {
    // The name of a bundled encoding, such as `cl100k_base`, stands for its pattern.
    let short = ["_base", "_edit", "_harmony"].iter().find_map(|end| pattern.strip_suffix(end));
    if let Some((_, steps)) =
        NAMED_PATTERNS.iter().find(|known| known.0 == short.unwrap_or(pattern))
    {
        return Ok(steps.iter().map(|&step| SplitStep::Pattern(step.to_owned())).collect());
    }
    if pattern.chars().all(|c| c.is_ascii_alphanumeric() || "_.-/".contains(c)) {
        let names = NAMED_PATTERNS.map(|(name, _)| name).join(", ");
        return Err(refused(format!(
            "there is no pattern called {pattern:?}; give a regex, or one of {names}"
        )));
    }
    // The text between matches becomes pieces too, so that none is lost. If there is never any, the
    // result is an encoding that tiktoken can express.
    let keeping = Delimiter::isolating(Regex::fancy(pattern));
    let dropping = Delimiter { invert: true, behavior: Behavior::Removed, ..keeping.clone() };
    Ok(vec![match split_alike([&keeping, &dropping]) {
        true => SplitStep::Pattern(pattern.to_owned()),
        false => SplitStep::Delimiter(keeping),
    }])
}
