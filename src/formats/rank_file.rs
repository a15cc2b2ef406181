//! Reads a `.tiktoken` rank file. Each line has a token in base64, then white space, then the
//! token's rank. For example, `IQ== 0` gives `!` the rank 0.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_PAD_INDIFFERENT;

use super::file::{mistaken_file, without_bom};
use crate::definition::ranks::{Ranks, RanksBuilder};
use crate::definition::tokens::ID_LIMIT;
use crate::error::{Result, excerpt, invalid};

pub(crate) fn read(file: &[u8]) -> Result<Ranks> {
    let file = without_bom(file);
    if let Some(problem) = mistaken_file(file) {
        return Err(invalid(format!("line 1: {problem}")));
    }
    let newline = if file.contains(&b'\n') { b'\n' } else { b'\r' };
    let mut tokens = RanksBuilder::default();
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

/// Decodes one line into `token`, and returns its rank.
fn read_line(line: &[u8], token: &mut Vec<u8>) -> Result<u64, String> {
    let Some(gap) = line.iter().position(u8::is_ascii_whitespace) else {
        return Err("the rank is missing (is the file cut short?); expected \"BASE64 RANK\"".into());
    };
    let (base64, rank) = (&line[..gap], line[gap..].trim_ascii_start());
    token.clear();
    // Whisper writes its empty token as `=`.
    if base64 != b"=" && STANDARD_PAD_INDIFFERENT.decode_vec(base64, token).is_err() {
        return Err("the token is not valid base64".into());
    }
    if !rank.iter().all(u8::is_ascii_digit) {
        return Err("the rank is not a whole number of 0 or more".into());
    }
    String::from_utf8_lossy(rank)
        .parse()
        .map_err(|_| format!("the rank is too large (ranks must be below {ID_LIMIT})"))
}
