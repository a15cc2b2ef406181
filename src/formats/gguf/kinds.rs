//! Converters often leave a control token marked as a normal one. llama.cpp corrects that by the
//! token's text, and these are its lists.

use super::header::{Header, id_with_role};
use crate::error::Result;
use crate::formats::sentencepiece::kind;
use crate::formats::vocab::Vocab;

/// The tokens that end a text or a turn.
const ENDS: &str = "<|eot_id|> <|eot|> <|im_end|> <|end|> <|return|> <|call|> <|flush|> <|calls|> \
    <end_of_turn> <|endoftext|> </s> <|eom_id|> <EOT> _<EOT> [EOT] [EOS] <|end_of_text|> \
    <end_of_utterance> <eos> <turn|> <|tool_response> <｜end▁of▁sentence｜> [e~[ <|ifm|im_end|>";

/// A model with one of these tokens has `</s>` only as a piece of HTML.
const BESIDE_A_PLAIN_S: [&str; 3] = ["<|tool_response>", "<|plamo:eos|>", "<rfl:parameter name=\""];

/// The roles for filling in the middle: the keys that may name each, and its usual tokens.
const INFILLING: [(&str, &str); 6] = [
    (
        "fim_pre prefix",
        "<|fim_prefix|> <fim-prefix> <fim_prefix> <｜fim▁begin｜> <PRE> ▁<PRE> <|code_prefix|> \
         <|prefix|> <|plamo:fim_prefix|>",
    ),
    (
        "fim_suf suffix",
        "<|fim_suffix|> <fim-suffix> <fim_suffix> <｜fim▁hole｜> <SUF> ▁<SUF> <|code_suffix|> \
         <|suffix|> <|plamo:fim_suffix|>",
    ),
    (
        "fim_mid middle",
        "<|fim_middle|> <fim-middle> <fim_middle> <｜fim▁end｜> <MID> ▁<MID> <|code_middle|> \
         <|middle|> <|plamo:fim_middle|>",
    ),
    ("fim_pad", "<|fim_pad|> <fim-pad> <fim_pad> <PAD> [PAD]"),
    ("fim_rep", "<|fim_repo|> <|repo_name|> <fim-repo> <REPO> <reponame>"),
    ("fim_sep", "<|file_sep|> <|plamo:file_separator|>"),
];

/// Corrects the kind of each token, by its id.
pub(super) fn correct(kinds: &mut [u64], vocab: &Vocab<'_>, header: &Header) -> Result<()> {
    let mut controls = Vec::from_iter(ENDS.split(' ').filter_map(|text| vocab.id(text)));
    for (keys, usual) in INFILLING {
        let named = keys.split(' ').map(|key| id_with_role(header, key, kinds.len()));
        if named.collect::<Result<Vec<_>>>()?.iter().all(Option::is_none) {
            controls.extend(usual.split(' ').find_map(|text| vocab.id(text)));
        }
    }
    for id in controls {
        kinds[id as usize] = kind::CONTROL;
    }
    if let Some(id) =
        vocab.id("</s>").filter(|_| BESIDE_A_PLAIN_S.iter().any(|text| vocab.has(text)))
    {
        kinds[id as usize] = kind::NORMAL;
    }
    Ok(())
}
