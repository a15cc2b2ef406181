//! Reads a `.tiktoken` rank file: on each line a token in base64, white space, and its rank.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_PAD_INDIFFERENT;

use crate::error::{Result, excerpt, invalid};
use crate::vocab::tokens::{ID_LIMIT, Tokens, TokensBuilder};

pub(crate) fn read(file: &[u8]) -> Result<Tokens> {
    let file = without_bom(file);
    if let Some(problem) = mistaken_file(file) {
        return Err(invalid(format!("line 1: {problem}")));
    }
    let newline = if file.contains(&b'\n') { b'\n' } else { b'\r' };
    let mut tokens = TokensBuilder::default();
    let mut token = Vec::new();
    for (number, line) in (1..).zip(file.split(|&byte| byte == newline)) {
        let line = line.trim_ascii();
        if !line.is_empty() {
            let rank = read_line(line, &mut token).map_err(|problem| {
                invalid(format!("line {number}: {problem} in {}", excerpt(line)))
            })?;
            tokens.push(&token, rank, number)?;
        }
    }
    tokens.finish()
}

pub(crate) fn without_bom(file: &[u8]) -> &[u8] {
    file.strip_prefix("\u{feff}".as_bytes()).unwrap_or(file)
}

/// Recognizes what people end up with when a download goes wrong.
pub(crate) fn mistaken_file(file: &[u8]) -> Option<&'static str> {
    match file.trim_ascii_start() {
        [] => Some("the file is empty; download it again"),
        [b'<', ..] => Some("this is an HTML page, not a vocabulary; download the raw file"),
        [0x1f, 0x8b, ..] => Some("this file is compressed with gzip; unpack it first"),
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => Some("this file is UTF-16; save it as UTF-8"),
        start if start.starts_with(b"version https://git-lfs") => {
            Some("this is a Git LFS pointer, not the file itself; run `git lfs pull`")
        }
        _ => None,
    }
}

/// Decodes one line into `token`, and returns its rank.
fn read_line(line: &[u8], token: &mut Vec<u8>) -> std::result::Result<u64, String> {
    let Some(gap) = line.iter().position(u8::is_ascii_whitespace) else {
        return Err("the rank is missing (is the file cut short?); expected \"BASE64 RANK\"".into());
    };
    let (base64, rank) = (&line[..gap], line[gap..].trim_ascii_start());
    token.clear();
    if STANDARD_PAD_INDIFFERENT.decode_vec(base64, token).is_err() {
        return Err("the token is not valid base64".into());
    }
    if !rank.iter().all(u8::is_ascii_digit) {
        return Err("the rank is not a whole number of 0 or more".into());
    }
    String::from_utf8_lossy(rank)
        .parse()
        .map_err(|_| format!("the rank is too large (ranks must be below {ID_LIMIT})"))
}
