//! The split patterns and special tokens of well-known encodings. A rank file contains neither, so
//! we recognize the file by a checksum of its tokens and supply them from here.

use crate::definition::tokens::Tokens;
use crate::definition::{
    Definition, Description, Fingerprint, Markers, NormalStep, Normalization, Roles, Rules,
    UnicodeForm, patterns,
};

struct RankFile {
    /// The [checksum of its tokens](Fingerprint::of_tokens).
    sum: &'static str,
    rules: fn() -> Rules,
    /// The roles that the names of its special tokens do not give.
    roles: Roles,
}

const fn rank_file(sum: &'static str, rules: fn() -> Rules) -> RankFile {
    RankFile { sum, rules, roles: Roles { bos: None, eos: None, pad: None } }
}

const RANK_FILES: [RankFile; 8] = [
    rank_file("554d680e9012cb2259ba17a5eef4c5c7c416a88782f0abced7fb4c1179a06563", r50k_base),
    rank_file("95f5e3606ebcb42c3cb3a76dd677098624206859860b47f95dc298b413ead608", r50k_base),
    rank_file("cbb7aac223ec80a85638d7d41727f21785695a8c2816eec09b814e48da1a4168", cl100k_base),
    rank_file("eb9341a17a2996b480b481ca9e3ed178282af363d413c302023e6f7f2c42487a", o200k_base),
    rank_file("5591be744f520123c49aa02c3dc10fefef5258d15436c617af7991c81d6f102c", qwen),
    rank_file("01200e7305dbbc8d73c901cdd0c677c2a16180b619b7b00c95ed205be7663b1a", llama3),
    rank_file("dc35fec12eb2da71e5beafc80badb3785cfc26cbd0ce8e242fcaf88fc66edd99", llama4),
    RankFile {
        roles: KIMI_ROLES,
        ..rank_file("0723ed0e9b73890ea0fd8013ffb6e3875d0536ff014bfe105b7436388a608041", kimi)
    },
];

pub(crate) fn recognize(tokens: &Tokens) -> Option<(Rules, Roles)> {
    let sum = Fingerprint::of_tokens(tokens).to_string();
    RANK_FILES.iter().find(|known| known.sum == sum).map(|known| ((known.rules)(), known.roles))
}

/// Whether these are the tokens of Llama 2 or of one of Mistral's SentencePiece models. The file cannot
/// say so, but their makers' code puts the start token before each text.
pub(crate) fn starts_each_text(tokens: &Tokens) -> bool {
    const SUMS: [&str; 3] = [
        "27e390093a0fc9db99b9c78eba8f5b1c5cf8eb5b8ec5b0aafe04fd4c3d82e8c9",
        "d2ea7c528319a638357569e7b2006e7292d05ac820a9159a711b5179774170ae",
        "ed599ca0605e61115cfaa837a36cefc7fe4a4a2730d957c2282be36c40ba6e61",
    ];
    SUMS.contains(&&*Fingerprint::of_tokens(tokens).to_string())
}

/// Builds a list of special tokens, giving them consecutive ids.
struct Specials {
    tokens: Vec<(String, u32)>,
    next_id: u32,
}

impl Specials {
    fn from_id(next_id: u32) -> Self {
        Self { tokens: Vec::new(), next_id }
    }

    fn then_from_id(self, next_id: u32) -> Self {
        Self { next_id, ..self }
    }

    /// Adds `<|name|>` for each word of `names`.
    fn named(mut self, names: &str) -> Self {
        for name in names.split_whitespace() {
            self.tokens.push((format!("<|{name}|>"), self.next_id));
            self.next_id += 1;
        }
        self
    }

    /// Adds `<|stem_N|>` for each `N` in `numbers`.
    fn numbered(self, stem: &str, numbers: std::ops::Range<u32>) -> Self {
        numbers.fold(self, |specials, number| specials.named(&format!("{stem}_{number}")))
    }

    fn with_pattern(self, pattern: &str) -> Rules {
        Rules::tiktoken(pattern, self.tokens)
    }
}

/// gpt2 and p50k_base have the same rules.
pub(crate) fn r50k_base() -> Rules {
    Specials::from_id(50256).named("endoftext").with_pattern(patterns::R50K)
}

pub(crate) fn p50k_edit() -> Rules {
    Specials::from_id(50256)
        .named("endoftext")
        .then_from_id(50281)
        .named("fim_prefix fim_middle fim_suffix")
        .with_pattern(patterns::R50K)
}

pub(crate) fn cl100k_base() -> Rules {
    Specials::from_id(100257)
        .named("endoftext fim_prefix fim_middle fim_suffix")
        .then_from_id(100276)
        .named("endofprompt")
        .with_pattern(patterns::CL100K)
}

pub(crate) fn o200k_base() -> Rules {
    Specials::from_id(199999)
        .named("endoftext")
        .then_from_id(200018)
        .named("endofprompt")
        .with_pattern(patterns::O200K)
}

pub(crate) fn o200k_harmony() -> Rules {
    Specials::from_id(199998)
        .named("startoftext endoftext")
        .numbered("reserved", 200000..200002)
        .named("return constrain reserved_200004 channel start end message")
        .numbered("reserved", 200009..200012)
        .named("call")
        .numbered("reserved", 200013..201088)
        .then_from_id(200018)
        .named("endofprompt")
        .with_pattern(patterns::O200K)
}

pub(crate) fn qwen() -> Rules {
    let rules = Specials::from_id(151643)
        .named("endoftext im_start im_end")
        .numbered("extra", 0..205)
        .with_pattern(patterns::QWEN);
    // Qwen's wrapper calls Python's `unicodedata`, which had Unicode 14 when Qwen came out.
    let nfc = Normalization { form: UnicodeForm::Nfc, unicode: 14 };
    Rules { normalize: vec![NormalStep::Unicode(nfc)], ..rules }
}

/// The template of [`qwen`]. It is not in the description, so that the fingerprint stays the same.
pub(crate) const CHATML: &str = "\
    {% for message in messages %}\
    {% if message.tool_calls or tools %}\
    {{ raise_exception('ChatML has no tools; load the model itself, or give its markers') }}\
    {% endif %}\
    {{ '<|im_start|>' + message.role + '\\n' + message.content + '<|im_end|>\\n' }}\
    {% endfor %}\
    {% if add_generation_prompt %}{{ '<|im_start|>assistant\\n' }}{% endif %}";

/// Whether a definition has the rules of [`qwen`], and no description.
pub(crate) fn is_qwen(Definition { rules, description, .. }: &Definition) -> bool {
    static QWEN: once_cell::race::OnceBox<Rules> = once_cell::race::OnceBox::new();
    rules == QWEN.get_or_init(|| Box::new(qwen())) && *description == Description::default()
}

fn llama3() -> Rules {
    let rules = Specials::from_id(128000)
        .named("begin_of_text end_of_text")
        .numbered("reserved_special_token", 0..2)
        .named("finetune_right_pad_id step_id start_header_id end_header_id")
        .named("eom_id eot_id python_tag image")
        .numbered("reserved_special_token", 2..246)
        .with_pattern(patterns::LLAMA3);
    Rules { markers: Markers::starting_with(Some(128000)), ..rules }
}

fn llama4() -> Rules {
    let (text, vision) =
        ("text_post_train_reserved_special_token", "vision_reserved_special_token");
    let rules = Specials::from_id(200000)
        .named("begin_of_text end_of_text fim_prefix fim_middle fim_suffix")
        .named("header_start header_end eom eot step")
        .numbered(text, 0..6)
        .named("python_start python_end finetune_right_pad")
        .numbered(text, 8..69)
        .named("image_start image_end")
        .numbered(vision, 0..2)
        .named("tile_x_separator tile_y_separator")
        .numbered(vision, 2..6)
        .named("image")
        .numbered(vision, 6..7)
        .named("patch")
        .numbered(vision, 7..1048)
        .numbered("reasoning_reserved_special_token", 0..8)
        .named("reasoning_thinking_start reasoning_thinking_end")
        .numbered("reserved_special_token", 0..904)
        .with_pattern(patterns::O200K);
    Rules { markers: Markers::starting_with(Some(200000)), ..rules }
}

const KIMI_BOS: u32 = 163584;
const KIMI_EOS: u32 = 163585;
const KIMI_PAD: u32 = 163839;
const KIMI_ROLES: Roles = Roles { bos: Some(KIMI_BOS), eos: Some(KIMI_EOS), pad: Some(KIMI_PAD) };

/// Kimi reserves 256 special tokens. Each model's configuration names its own, but these four are
/// the same in all.
fn kimi() -> Rules {
    let (bos, eos, unknown, pad) = (KIMI_BOS, KIMI_EOS, 163838, KIMI_PAD);
    let mut specials = Specials::from_id(eos + 1).numbered("reserved_token", eos + 1..unknown);
    let named = [("[BOS]", bos), ("[EOS]", eos), ("[UNK]", unknown), ("[PAD]", pad)];
    specials.tokens.extend(named.map(|(text, id)| (text.to_owned(), id)));
    specials.with_pattern(patterns::KIMI)
}
