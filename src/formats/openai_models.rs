//! Which encoding each of OpenAI's models uses. The tables match those of tiktoken 0.14.

/// Each encoding, and the names of its models.
const NAMES: [(&str, &str); 6] = [
    ("o200k_base", "o1 o3 o4-mini gpt-5 gpt-4.1 gpt-4o"),
    (
        "cl100k_base",
        "gpt-4 gpt-3.5-turbo gpt-3.5 gpt-35-turbo davinci-002 babbage-002 text-embedding-ada-002 \
         text-embedding-3-small text-embedding-3-large",
    ),
    (
        "p50k_base",
        "text-davinci-003 text-davinci-002 code-davinci-002 code-davinci-001 code-cushman-002 \
         code-cushman-001 davinci-codex cushman-codex",
    ),
    ("p50k_edit", "text-davinci-edit-001 code-davinci-edit-001"),
    (
        "r50k_base",
        "text-davinci-001 text-curie-001 text-babbage-001 text-ada-001 davinci curie babbage ada \
         text-similarity-davinci-001 text-similarity-curie-001 text-similarity-babbage-001 \
         text-similarity-ada-001 text-search-davinci-doc-001 text-search-curie-doc-001 \
         text-search-babbage-doc-001 text-search-ada-doc-001 code-search-babbage-code-001 \
         code-search-ada-code-001",
    ),
    ("gpt2", "gpt2 gpt-2"),
];

/// Each encoding, and the starts of the names of its other models. The first match wins, so
/// `ft:gpt-4o` must come before `ft:gpt-4`.
const PREFIXES: [(&str, &str); 3] = [
    ("o200k_base", "o1- o3- o4-mini- gpt-5 gpt-4.5- gpt-4.1- chatgpt-4o- gpt-4o- ft:gpt-4o"),
    ("o200k_harmony", "gpt-oss-"),
    (
        "cl100k_base",
        "gpt-4- gpt-3.5-turbo- gpt-35-turbo- ft:gpt-4 ft:gpt-3.5-turbo ft:davinci-002 ft:babbage-002",
    ),
];

fn by_model(table: &[(&'static str, &'static str)]) -> Vec<(&'static str, &'static str)> {
    let pairs =
        table.iter().map(|&(encoding, models)| models.split(' ').map(move |m| (m, encoding)));
    pairs.flatten().collect()
}

/// Each model's name, with its encoding.
pub fn names() -> Vec<(&'static str, &'static str)> {
    by_model(&NAMES)
}

/// Each start of a model's name, with its encoding.
pub fn prefixes() -> Vec<(&'static str, &'static str)> {
    by_model(&PREFIXES)
}

/// The model that a fine-tuned one, named `ft:BASE:OWNER:...`, is based on. Any other is its own base.
pub fn base_of(model: &str) -> &str {
    model.strip_prefix("ft:").and_then(|rest| rest.split(':').next()).unwrap_or(model)
}

/// The name of the encoding that `model` uses.
pub fn encoding_of(model: &str) -> Option<&'static str> {
    let listed = |model: &str| {
        let by_prefix = || prefixes().into_iter().find(|(prefix, _)| model.starts_with(prefix));
        names().into_iter().find(|&(name, _)| name == model).or_else(by_prefix)
    };
    listed(base_of(model)).or_else(|| listed(model)).map(|(_, encoding)| encoding)
}
