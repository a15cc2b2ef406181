//! A GGUF file does not hold its split patterns, only a name for them. This file has the patterns
//! for each name, as llama.cpp's `llama-vocab.cpp` records them. Where llama.cpp adapts a pattern to
//! its regex engine, the one here is the original that the model was trained with.

use crate::definition::{Rules, SplitStep, patterns};
use crate::error::{Result, excerpt};
use crate::formats::json::unsupported;
use crate::formats::vocab::VocabOptions;

pub(super) const KEY: &str = "tokenizer.ggml.pre";

/// Stands for a step that splits off each digit.
const EACH_DIGIT: &str = "";

/// The names that share some steps, and the patterns of those steps.
const PRE_TOKENIZERS: [(&str, &[&str]); 20] = [
    (
        "gpt-2 phi-2 mpt olmo jais trillion granite-docling gigachat a.x-4.0 mellum exaone4 \
         modern-bert roberta-bpe jina-es jina-de jina-v1-en jina-v2-es jina-v2-de jina-v2-code",
        &[patterns::GPT2],
    ),
    (
        "starcoder refact command-r smollm codeshell exaone minerva-7b mellum2",
        &[EACH_DIGIT, patterns::GPT2],
    ),
    (
        "llama3 llama-v3 llama-bpe falcon3 falcon-h1 midm-2.0 lfm2 jina-v5-nano dbrx smaug-bpe \
         chatglm-bpe glm4 glm5",
        &[patterns::LLAMA3],
    ),
    (
        "qwen2 deepseek-r1-qwen kormo megrez stablelm2 hunyuan solar-open grok-2 bailingmoe \
         bailingmoe2 llada-moe f2llmv2 domyn-edge",
        &[patterns::QWEN],
    ),
    ("laguna", &[r"[^\n]+|[\n]+", patterns::QWEN]),
    ("qwen35", &[patterns::QWEN3_5]),
    (
        "gpt-4o llama4 kanana2 minimax-m2 talkie inkling2 granite-embed-multi-97m",
        &[patterns::O200K],
    ),
    ("tekken pixtral nemotron-3.5-embed", &[patterns::TEKKEN]),
    ("kimi-k2", &[patterns::KIMI]),
    ("deepseek-v3 hunyuan-dense joyai-llm hy_v4", &patterns::DEEPSEEK),
    ("deepseek-coder", &[r"[\r\n]", r"\s?\p{L}+", r"\s?\p{P}+", DEEPSEEK_IDEOGRAPHS, r"\p{N}"]),
    (
        "deepseek-llm",
        &[
            r"[\r\n]",
            DEEPSEEK_WORD,
            r"\s?[!-/:-~\x{ff01}-\x{ff0f}\x{ff1a}-\x{ff5e}\x{2018}-\x{201f}\x{3000}-\x{3002}]+",
            r"\s+$",
            DEEPSEEK_IDEOGRAPHS,
            r"\p{N}+",
        ],
    ),
    ("falcon", &[r"[\p{P}$+<=>^~|`]+", patterns::GPT2, "[0-9][0-9][0-9]"]),
    ("bloom poro-chat gpt3-finnish", &[BLOOM]),
    ("viking", &[BLOOM, r"\p{N}"]),
    ("minicpm5", &[r"\p{N}{1,3}", patterns::LLAMA3]),
    ("tiny_aya cohere2moe", &[r"\d{1,3}(?=(?:\d{3})*\b)", patterns::O200K]),
    ("seed-coder", &[SEED_CODER]),
    ("exaone-moe", &[EXAONE_MOE]),
    ("jais-2", &[JAIS_2]),
];

/// The names whose models put the start token before a text, unless the file says otherwise. They
/// also look up whole pieces first.
const LIKE_LLAMA_3: &str = "llama3 llama-v3 llama-bpe falcon3 falcon-h1 midm-2.0 lfm2 jina-v5-nano tekken pixtral \
     nemotron-3.5-embed";

/// The other names whose models look up whole pieces first.
const WHOLE_PIECES_FIRST: &str = "glm4 glm5 minicpm5 inkling2 granite-embed-multi-97m";

const BLOOM: &str = r" ?[^(\s|.,!?…。，、।۔،)]+";

const DEEPSEEK_IDEOGRAPHS: &str = r"[\x{4e00}-\x{9fa5}\x{800}-\x{4e00}\x{ac00}-\x{d7ff}]+";

const DEEPSEEK_WORD: &str = concat!(
    r"\s?[",
    r"A-Za-z\x{b5}\x{c0}-\x{d6}\x{d8}-\x{f6}\x{f8}-\x{1ba}\x{1bc}-\x{1bf}\x{1c4}-\x{293}",
    r"\x{295}-\x{2af}\x{370}-\x{373}\x{376}\x{377}\x{37b}-\x{37d}\x{37f}\x{386}\x{388}-\x{38a}",
    r"\x{38c}\x{38e}-\x{3a1}\x{3a3}-\x{3f5}\x{3f7}-\x{481}\x{48a}-\x{52f}\x{531}-\x{556}",
    r"\x{10a0}-\x{10c5}\x{13a0}-\x{13f5}\x{13f8}-\x{13fd}\x{1c90}-\x{1cba}\x{1cbd}-\x{1cbf}",
    r"\x{1d00}-\x{1d2b}\x{1d6b}-\x{1d77}\x{1d79}-\x{1d9a}\x{1e00}-\x{1f15}\x{1f18}-\x{1f1d}",
    r"\x{1f20}-\x{1f45}\x{1f48}-\x{1f4d}\x{1f50}-\x{1f57}\x{1f59}\x{1f5b}\x{1f5d}",
    r"\x{1f5f}-\x{1f7d}\x{1f80}-\x{1fb4}\x{1fb6}-\x{1fbc}\x{1fbe}\x{1fc2}-\x{1fc4}",
    r"\x{1fc6}-\x{1fcc}\x{1fd0}-\x{1fd3}\x{1fd6}-\x{1fdb}\x{1fe0}-\x{1fec}\x{1ff2}-\x{1ff4}",
    r"\x{1ff6}-\x{1ffc}\x{2102}\x{2107}\x{210a}-\x{2113}\x{2115}\x{2119}-\x{211d}\x{2124}",
    r"\x{2126}\x{2128}\x{212a}-\x{212d}\x{212f}-\x{2134}\x{2139}\x{213c}-\x{213f}",
    r"\x{2145}-\x{2149}\x{214e}\x{2183}\x{2184}\x{2c00}-\x{2c7b}\x{2c7e}-\x{2ce4}",
    r"\x{2ceb}-\x{2cee}\x{2cf2}\x{2cf3}\x{a640}-\x{a66d}\x{a680}-\x{a69b}\x{a722}-\x{a76f}",
    r"\x{a771}-\x{a787}\x{a78b}-\x{a78e}\x{ab70}-\x{abbf}\x{fb00}-\x{fb06}\x{fb13}-\x{fb17}",
    r"\x{ff21}-\x{ff3a}\x{ff41}-\x{ff5a}\x{10400}-\x{1044f}\x{104b0}-\x{104d3}",
    r"\x{104d8}-\x{104fb}\x{10c80}-\x{10cb2}\x{10cc0}-\x{10cf2}\x{118a0}-\x{118df}",
    r"\x{1e900}-\x{1e943}",
    "]+",
);

const SEED_CODER: &str = concat!(
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1}",
    r"| ?[^\s\p{L}\p{N}\r\n]+|\s*[\r\n]+|\s+(?!\S)|\s+",
);

const EXAONE_MOE: &str = concat!(
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?(?:\p{L}\p{M}*(?: \p{L}\p{M}*)*)+|\p{N}",
    r"| ?[^\s\p{L}\p{N}]+[\r\n/]?|\s*[\r\n]|\s+(?!\S)|\s+",
);

const JAIS_2: &str = concat!(
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*",
    r"|\s*[\r\n]+|\s{512}(?!\S)|\s{256}(?!\S)|\s{128}(?!\S)|\s{64}(?!\S)|\s{32}(?!\S)",
    r"|\s{16}(?!\S)|\s{8}(?!\S)|\s{4}(?!\S)|\s{1,2}(?!\S)|\s{1}",
);

/// If `name` means merging whole characters as Gemma 4 does, whether its models add a start token.
pub(super) fn like_gemma_4(name: Option<&str>) -> Option<bool> {
    match name? {
        "gemma4" | "granite-embed-multi-311m" => Some(true),
        "sarvam-moe" | "domyn-small" => Some(false),
        _ => None,
    }
}

/// Sets up the pre-tokenizer with this `name`. Returns whether its models add a start token.
pub(super) fn apply(
    name: Option<&str>,
    rules: &mut Rules,
    options: &mut VocabOptions,
) -> Result<bool> {
    let is_among = |names: &str| names.split(' ').any(|other| Some(other) == name);
    let Some((_, steps)) = PRE_TOKENIZERS.iter().find(|(names, _)| is_among(names)) else {
        let name = name.map_or("missing".to_owned(), |name| excerpt(name.as_bytes()));
        return Err(unsupported(format!("`{KEY}` is {name}: an unknown pre-tokenizer")));
    };
    rules.split.extend(steps.iter().map(|&pattern| match pattern {
        EACH_DIGIT => SplitStep::Digits { individually: true },
        _ => SplitStep::Pattern(pattern.to_owned()),
    }));
    options.whole_pieces_first = is_among(LIKE_LLAMA_3) || is_among(WHOLE_PIECES_FIRST);
    Ok(is_among(LIKE_LLAMA_3))
}
