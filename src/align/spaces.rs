//! Counts the spaces at the ends of a token, which some post-processors of tokenizers take out of its
//! offsets.

/// The byte-level letter of a space.
const SPACE_LETTER: char = 'Ġ';

/// How many characters at each end of a token count as spaces.
#[derive(Clone, Copy)]
pub(crate) struct Spaces {
    pub leading: usize,
    pub trailing: usize,
}

impl Spaces {
    pub fn of_token(bytes: &[u8]) -> Self {
        Self::of(bytes.iter().map(|&byte| byte == b' '))
    }

    /// For a token that is not byte-level. An added one includes the white space that it strips.
    pub fn of_text(found: &str) -> Self {
        Self::of(found.chars().map(|c| c.is_whitespace() || c == SPACE_LETTER))
    }

    fn of(are_spaces: impl DoubleEndedIterator<Item = bool> + Clone) -> Self {
        let leading = are_spaces.clone().take_while(|&is_space| is_space).count();
        Self { leading, trailing: are_spaces.rev().take_while(|&is_space| is_space).count() }
    }
}
