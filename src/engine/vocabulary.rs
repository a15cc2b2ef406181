//! Lists every id of a tokenizer, for programs that must know what each one means.

use super::engine::Engine;

/// One id of a vocabulary, from [`CoreBPE::vocabulary`](crate::CoreBPE::vocabulary).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Token<'a> {
    /// Its id.
    pub id: u32,
    /// What it stands for in the middle of a text. So `▁the` has a space, and `<0x0A>` is one byte.
    /// A WordPiece token is as its file has it.
    pub bytes: &'a [u8],
    /// How a text can give it.
    pub kind: TokenKind,
}

/// How a text can give a [`Token`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TokenKind {
    /// The model makes it of any text that spells it.
    Ordinary,
    /// It stands for one byte of a character that has no token, as `<0x0A>` does.
    Byte,
    /// A text gives it only where the call allows it.
    Special,
    /// It is found in any text before the model sees that, as `<think>` is in Qwen 3.
    Added,
    /// It stands for any text that has no token.
    Unknown,
    /// No text gives it, but it can be decoded.
    Unused,
}

impl Engine {
    pub fn vocabulary(&self) -> impl Iterator<Item = Token<'_>> {
        let (rules, tokens) = (&self.definition.rules, self.tokens());
        let mut ids = Vec::from_iter(tokens.iter().map(|(id, _)| id));
        ids.extend(rules.other_tokens().map(|(id, _)| id));
        ids.sort_unstable();
        ids.dedup();
        ids.into_iter().filter_map(move |id| {
            let kind = match rules.added_token(id) {
                Some(_) if self.is_special(id) => TokenKind::Special,
                Some(_) => TokenKind::Added,
                None if rules.unknown.is_some_and(|unknown| unknown.id == id) => TokenKind::Unknown,
                None if rules.byte_of(id).is_some() => TokenKind::Byte,
                None if tokens.get(id).is_some() => TokenKind::Ordinary,
                None => TokenKind::Unused,
            };
            Some(Token { id, bytes: self.token_bytes(id)?, kind })
        })
    }
}
