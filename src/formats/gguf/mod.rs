//! Reads the tokenizer of a GGUF file. The keys, and what each means, are those of llama.cpp.

pub mod header;
mod kinds;
mod pre_tokenizers;

use std::io::BufRead;

use super::json::unsupported;
use super::release::Release;
use super::sentencepiece::{MARK, kind};
use super::tokenizer_json::normalizer::unicode_step;
use super::vocab::{Vocab, VocabOptions};
use crate::definition::{
    AddedToken, Alphabet, ChatTemplates, DEFAULT_TEMPLATE, Definition, Description, Dialect,
    FirstSpace, Markers, NormalStep, Roles, Rules, SplitStep, UnicodeForm,
};
use crate::error::{Result, excerpt};
use header::{Header, Texts, id_with_role, wrong};

const NAME: &str = "general.name";
const MODEL: &str = "tokenizer.ggml.model";
const TOKENS: &str = "tokenizer.ggml.tokens";
const KINDS: &str = "tokenizer.ggml.token_type";
const SCORES: &str = "tokenizer.ggml.scores";
const MERGES: &str = "tokenizer.ggml.merges";
const CHAT_TEMPLATE: &str = "tokenizer.chat_template";
const NFC: &str = "tokenizer.ggml.normalizer.nfc";
const PREPEND_SCHEME: &str = "tokenizer.ggml.metaspace.prepend_scheme";

/// Reads a file of `len` bytes from its start.
pub(super) fn read(file: impl BufRead, len: u64, release: Release) -> Result<Definition> {
    let header = Header::read(file, len, |key| {
        key.starts_with("tokenizer.ggml.") || key.starts_with(CHAT_TEMPLATE) || key == NAME
    })?;
    let missing = |key| wrong(key, "is missing, so this file has no whole tokenizer");
    let model = header.text(MODEL)?.ok_or_else(|| missing(MODEL))?;
    let tokens = header.texts(TOKENS)?.ok_or_else(|| missing(TOKENS))?;
    let for_each_token = |key| match header.numbers(key)? {
        Some(numbers) if numbers.len() < tokens.iter().len() => {
            Err(wrong(key, "has too few items"))
        }
        numbers => Ok(numbers),
    };
    let kinds = for_each_token(KINDS)?;
    let kind_of = |id: usize| kinds.map_or(kind::NORMAL, |kinds| kinds[id] as u64);

    let mut rules = Rules { dialect: Dialect::Tokenizers1, ..Rules::default() };
    let mut options = VocabOptions { keeps_added_apart: true, ..VocabOptions::default() };
    let pre_tokenizer = header.text(pre_tokenizers::KEY)?;
    let is_current = release == Release::Current;
    if is_current && model != "llama" && header.flag(NFC)? == Some(true) {
        rules.normalize.push(unicode_step(UnicodeForm::Nfc, rules.dialect));
    }
    let adds_bos = match (model, pre_tokenizers::like_gemma_4(pre_tokenizer)) {
        ("gpt2", None) => pre_tokenizers::apply(pre_tokenizer, &mut rules, &mut options)?,
        ("gpt2" | "gemma4", adds_bos) => {
            mark_spaces(&mut rules, &mut options);
            split_at_newlines(tokens, &mut rules);
            model == "gemma4" || adds_bos == Some(true)
        }
        ("llama", _) => {
            if header.flag("tokenizer.ggml.add_space_prefix")?.unwrap_or(true) {
                rules.normalize.push(NormalStep::Prepend(" ".into()));
                rules.decoding.first_space = FirstSpace::OfFirstToken;
            }
            rules.dialect = Dialect::SentencePiece;
            mark_spaces(&mut rules, &mut options);
            let scores = for_each_token(SCORES)?.ok_or_else(|| missing(SCORES))?;
            let can_merge = |id| !matches!(kind_of(id), kind::CONTROL | kind::UNKNOWN);
            let score = |id| can_merge(id).then_some(scores[id] as f32);
            options.scores = Some((0..tokens.iter().len()).map(score).collect());
            true
        }
        ("bert", _) => {
            return Err(unsupported(format!("`{MODEL}` is \"bert\", a WordPiece model")));
        }
        ("t5", _) => return Err(unsupported(format!("`{MODEL}` is \"t5\", a Unigram model"))),
        (other, _) => {
            return Err(unsupported(format!("`{MODEL}` is {}", excerpt(other.as_bytes()))));
        }
    };
    if let Some(scheme) = header.text(PREPEND_SCHEME)?
        && scheme != if rules.decoding.first_space == FirstSpace::Kept { "never" } else { "always" }
    {
        return Err(unsupported(format!("`{PREPEND_SCHEME}` is {}", excerpt(scheme.as_bytes()))));
    }

    let mut vocab = Vocab::from_list(tokens.iter())?;
    if options.scores.is_none() {
        let merges = header.texts(MERGES)?.ok_or_else(|| missing(MERGES))?;
        for (index, merge) in merges.iter().enumerate() {
            let key = || format!("{MERGES}[{index}]");
            vocab.merge_spelled(merge).map_err(|problem| wrong(&key(), &problem))?;
        }
    }
    let mut kinds = Vec::from_iter((0..tokens.iter().len()).map(kind_of));
    if is_current {
        kinds::correct(&mut kinds, &vocab, &header)?;
    }
    // GGUF has no place for a token's flags, so llama.cpp knows them by the model's name.
    let name = header.text(NAME)?.unwrap_or_default().to_lowercase();
    let is_phi_3 = name.contains("phi-3") || name.contains("phi3");
    let stripping_mask = match pre_tokenizer {
        Some("jina-v2-de" | "jina-v2-es" | "jina-v2-code") => Some("<mask>"),
        _ => name.contains("modern-bert").then_some("[MASK]"),
    };
    for (text, kind) in tokens.iter().zip(kinds) {
        if let kind::CONTROL | kind::UNKNOWN | kind::USER_DEFINED = kind {
            let rstrip = is_phi_3 && !["<unk>", "<s>", "<|endoftext|>"].contains(&text);
            let (special, lstrip) = (kind != kind::USER_DEFINED, stripping_mask == Some(text));
            vocab.add(AddedToken {
                text: text.into(),
                special,
                lstrip,
                rstrip,
                ..Default::default()
            });
        }
    }
    let roles = read_roles(&header, tokens.iter().len())?;
    rules.markers = read_markers(&header, roles, adds_bos)?;
    let chat = read_chat_templates(&header, tokens)?;
    vocab.finish(&options, rules, Description { roles, chat, ..Description::default() })
}

fn mark_spaces(rules: &mut Rules, options: &mut VocabOptions) {
    rules.alphabet = Alphabet::Characters { mark: Some(MARK) };
    rules.normalize.push(NormalStep::MarkSpaces);
    options.byte_fallback = true;
}

/// Splits runs of newlines from other text. That needs no step if no token has both.
fn split_at_newlines(tokens: &Texts, rules: &mut Rules) {
    if tokens.iter().any(|token| token.contains('\n') && token.contains(|c| c != '\n')) {
        rules.split.push(SplitStep::Pattern(r"\n+".into()));
    }
}

fn read_chat_templates(header: &Header, tokens: &Texts) -> Result<ChatTemplates> {
    let mut chat = ChatTemplates::default();
    for key in header.keys() {
        let name = match key.strip_prefix(CHAT_TEMPLATE) {
            Some("") => Some(DEFAULT_TEMPLATE),
            rest => rest.and_then(|rest| rest.strip_prefix('.')),
        };
        if let Some(name) = name {
            chat.sources.insert(name.into(), header.text(key)?.unwrap_or_default().into());
        }
    }
    for (name, role) in [("bos", "bos"), ("eos", "eos"), ("unk", "unknown"), ("pad", "padding")] {
        let id = id_with_role(header, role, tokens.iter().len())?;
        let text = id.and_then(|id| tokens.iter().nth(id as usize));
        chat.named_tokens.extend(text.map(|text| (format!("{name}_token"), text.into())));
    }
    Ok(if chat.is_empty() { ChatTemplates::default() } else { chat })
}

fn read_roles(header: &Header, tokens: usize) -> Result<Roles> {
    let role = |name| id_with_role(header, name, tokens);
    Ok(Roles { bos: role("bos")?, eos: role("eos")?, pad: role("padding")? })
}

fn read_markers(header: &Header, roles: Roles, adds_bos: bool) -> Result<Markers> {
    let adds_bos = header.flag("tokenizer.ggml.add_bos_token")?.unwrap_or(adds_bos);
    let adds_eos = header.flag("tokenizer.ggml.add_eos_token")?.unwrap_or(false);
    let [prefix, suffix] = [(roles.bos, adds_bos), (roles.eos, adds_eos)]
        .map(|(id, is_added)| id.filter(|_| is_added).into_iter().collect());
    Ok(Markers { prefix, suffix })
}
