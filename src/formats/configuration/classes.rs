//! What the tokenizer classes of transformers assume where a configuration is silent. The table has
//! only what versions 4.57 and 5 agree on.

use super::settings::{ROLES, Settings};
use crate::definition::{Alphabet, Definition, Model};

/// What a class puts around a text, and which settings it reads.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Family {
    /// It adds a start token on request.
    Gpt2,
    /// It starts a transcript, and ends it.
    Whisper,
    /// A pair is `<s> A </s></s> B </s>`.
    Roberta,
    /// A pair is `[CLS] A [SEP] B [SEP]`.
    Bert,
    /// It adds a start token, and pads on the left.
    Gemma,
    /// Like `Gemma`, and it reads `legacy`.
    Llama,
    /// It adds nothing of its own.
    Plain,
    /// It is not in the table, and is taken to follow its files.
    Unknown,
}

struct KnownClass {
    /// The names of the classes, without `Tokenizer` or `TokenizerFast`.
    names: &'static str,
    /// The values of `model_type` that mean this class, if no file names one.
    model_types: &'static str,
    family: Family,
    /// The token for each of [`ROLES`], or a dash.
    tokens: &'static str,
}

const OF_BPE: [KnownClass; 11] = [
    KnownClass {
        names: "GPT2 CodeGen",
        model_types: "gpt2 gpt_neo gptj opt phi starcoder2 dbrx codegen",
        family: Family::Gpt2,
        tokens: "<|endoftext|> <|endoftext|> <|endoftext|>",
    },
    KnownClass {
        names: "GPTNeoX",
        model_types: "gpt_neox mpt olmo olmoe mamba mamba2 falcon_mamba rwkv",
        family: Family::Plain,
        tokens: "<|endoftext|> <|endoftext|> <|endoftext|>",
    },
    KnownClass {
        names: "Whisper",
        model_types: "whisper",
        family: Family::Whisper,
        tokens: "<|endoftext|> <|endoftext|> <|endoftext|>",
    },
    KnownClass {
        names: "Roberta Bart Longformer LED Mvp",
        model_types: "roberta bart longformer led mvp data2vec-text clap",
        family: Family::Roberta,
        tokens: "<s> </s> <unk> </s> <pad> <s> <mask>",
    },
    KnownClass {
        names: "Deberta",
        model_types: "deberta",
        family: Family::Bert,
        tokens: "[CLS] [SEP] [UNK] [SEP] [PAD] [CLS] [MASK]",
    },
    KnownClass {
        names: "Llama",
        model_types: "llama mistral mixtral phi3",
        family: Family::Llama,
        tokens: "<s> </s> <unk>",
    },
    KnownClass {
        names: "CodeLlama",
        model_types: "code_llama",
        family: Family::Gemma,
        tokens: "<s> </s> <unk>",
    },
    KnownClass {
        names: "Gemma",
        model_types: "gemma gemma2 gemma3 gemma3_text gemma3n gemma3n_text recurrent_gemma",
        family: Family::Gemma,
        tokens: "<bos> <eos> <unk> - <pad>",
    },
    KnownClass {
        names: "Cohere",
        model_types: "cohere cohere2 aya_vision",
        family: Family::Gemma,
        tokens: "<BOS_TOKEN> <|END_OF_TURN_TOKEN|> <UNK>",
    },
    KnownClass {
        names: "Qwen2 Qwen3_5",
        model_types: "qwen2 qwen2_moe qwen2_vl qwen2_5_vl qwen3 qwen3_moe qwen3_next qwen3_vl",
        family: Family::Plain,
        tokens: "- <|endoftext|> <|endoftext|> - <|endoftext|>",
    },
    KnownClass {
        names: "CLIP",
        model_types: "clip",
        family: Family::Plain,
        tokens: "<|startoftext|> <|endoftext|> <|endoftext|> - <|endoftext|>",
    },
];

const BERT_TOKENS: &str = "- - [UNK] [SEP] [PAD] [CLS] [MASK]";

/// The first of these gives a model type ids.
const OF_WORD_PIECE: [KnownClass; 3] = [
    KnownClass {
        names: "Bert ConvBert DPRContextEncoder DPRQuestionEncoder Electra LayoutLM Lxmert MobileBert SqueezeBert",
        model_types: "bert convbert dpr electra ernie layoutlm lxmert megatron-bert mobilebert nomic_bert squeezebert",
        family: Family::Bert,
        tokens: BERT_TOKENS,
    },
    KnownClass {
        names: "DistilBert",
        model_types: "distilbert",
        family: Family::Bert,
        tokens: BERT_TOKENS,
    },
    KnownClass {
        names: "MPNet",
        model_types: "mpnet",
        family: Family::Roberta,
        tokens: "<s> </s> [UNK] </s> <pad> <s> <mask>",
    },
];

/// Here too, the first gives type ids.
const OF_UNIGRAM: [KnownClass; 3] = [
    KnownClass {
        names: "Albert DebertaV2",
        model_types: "albert deberta-v2",
        family: Family::Plain,
        tokens: "",
    },
    KnownClass {
        names: "XLMRoberta Camembert",
        model_types: "xlm-roberta camembert",
        family: Family::Roberta,
        tokens: "<s> </s> <unk> </s> <pad> <s> <mask>",
    },
    KnownClass {
        names: "T5",
        model_types: "t5",
        family: Family::Plain,
        tokens: "- </s> <unk> - <pad>",
    },
];

/// For these values of `model_type`, transformers 5 ignores the class that a configuration names.
const WITHOUT_A_CLASS: &str = "\
    EvollaModel arctic aria beam bigbird_pegasus canary chatlm cohere_asr ernie4_5 ernie4_5_moe \
    flex_olmo fuyu glm glm4 glm4_moe glm4_moe_lite glm4v glm4v_moe glm_image glmasr got_ocr2 \
    gpt_bigcode gradium_phonon_tts granite granitemoe granitemoehybrid granitemoeshared \
    h2ovl_chat hyperclovax hyperclovax_vlm internlm2 internlm3 iquestcoder jamba kimi_k25 \
    kimi_linear kosmos-2 llava llava_next mimo_v2_flash minicpm3 minicpm_ocr minicpmv \
    minicpmv4_6 minicpmv4_7 minimax_m2 ministral ministral3 mistral mistral3 mistral_large4 \
    mixtral modernbert modernbert-decoder molmo molmo2 nemo_speechlm nemotron nvfp4 \
    nystromformer olmo2 olmo3 olmo_hybrid omniasr opencua openvla paddleocr_vl pegasus_x \
    persimmon phi3 phi3_v phimoe pix2struct pixtral pocket_tts smolvlm stablelm step3_vl umt5 \
    vipllava voxtral voxtral_realtime xlm-roberta-xl";

pub(super) fn is_among(words: &str, word: Option<&str>) -> bool {
    words.split_whitespace().any(|other| Some(other) == word)
}

/// The class of one model.
#[derive(Clone, Copy)]
pub(super) struct TokenizerClass {
    pub family: Family,
    /// Whether only transformers 4 uses the class. Then nothing that it does is agreed on.
    pub is_only_of_version_4: bool,
    /// Whether version 5 ignores the post-processor of a `tokenizer.json`.
    pub has_own_markers: bool,
    pub gives_type_ids: bool,
    tokens: &'static str,
}

impl TokenizerClass {
    pub fn of(settings: &Settings, Definition { model, rules, .. }: &Definition) -> Self {
        let classes = match model {
            Model::Bpe(_) => &OF_BPE[..],
            Model::WordPiece(_) => &OF_WORD_PIECE,
            Model::Unigram(_) => &OF_UNIGRAM,
        };
        let model = settings.model.as_ref();
        let model_type = model.and_then(|model| model.model_type.as_deref());
        let name = settings.class_name();
        let known = classes.iter().find(|known| match name {
            Some(_) => is_among(known.names, name),
            None => is_among(known.model_types, model_type),
        });
        let (family, tokens) = known.map_or((Family::Unknown, ""), |it| (it.family, it.tokens));
        let is_dropped =
            family == Family::Llama && (name.is_none() || rules.alphabet == Alphabet::Bytes);
        let is_only_of_version_4 = is_dropped || is_among(WITHOUT_A_CLASS, model_type);
        let has_own_markers = !is_only_of_version_4
            && known.is_some_and(|known| matches!(known.names, "GPTNeoX" | "CodeLlama"));
        let gives_type_ids = known.is_some_and(|known| {
            [OF_WORD_PIECE[0].names, OF_UNIGRAM[0].names].contains(&known.names)
        });
        Self { family, is_only_of_version_4, has_own_markers, gives_type_ids, tokens }
    }

    /// The index in [`ROLES`] and the text of each token that the class names by default.
    pub fn tokens(self) -> impl Iterator<Item = (usize, &'static str)> {
        (0..ROLES.len()).zip(self.tokens.split_whitespace()).filter(|&(_, text)| text != "-")
    }

    /// Whether it is one of the classes for generating text, which add a start token and pad on the
    /// left.
    pub fn is_generative(self) -> bool {
        matches!(self.family, Family::Llama | Family::Gemma)
    }
}
