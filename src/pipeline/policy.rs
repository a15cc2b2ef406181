//! Says how one call treats text that spells a special token: as the token, as ordinary text, or as
//! an error.

use std::collections::BTreeMap;

/// What to do where a text spells out a special token, such as `<|endoftext|>`.
///
/// Start from one of the three constants, and add exceptions by name:
///
/// ```
/// use corebpe::{CoreBPE, SpecialPolicy};
///
/// let bpe = CoreBPE::from_name("cl100k_base")?;
/// let policy = SpecialPolicy::REFUSE.allow("<|endoftext|>");
/// assert_eq!(bpe.encode("hi<|endoftext|>", &policy)?, [6151, 100257]);
/// assert!(bpe.encode("<|fim_prefix|>", &policy).is_err());
/// # Ok::<(), corebpe::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SpecialPolicy {
    default: Action,
    exceptions: BTreeMap<String, Action>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Action {
    Allow,
    AsText,
    Refuse,
}

impl SpecialPolicy {
    /// Every special token becomes its id. Use this for text that you wrote yourself.
    pub const ALLOW: Self = Self::always(Action::Allow);
    /// Special tokens are encoded as ordinary text. Use this for text that you did not write.
    pub const AS_TEXT: Self = Self::always(Action::AsText);
    /// Any special token is an error. This is tiktoken's default.
    pub const REFUSE: Self = Self::always(Action::Refuse);

    const fn always(default: Action) -> Self {
        Self { default, exceptions: BTreeMap::new() }
    }

    /// This policy, except that `token` becomes its id.
    #[must_use]
    pub fn allow(self, token: &str) -> Self {
        self.except(token, Action::Allow)
    }

    /// This policy, except that `token` is ordinary text.
    #[must_use]
    pub fn treat_as_text(self, token: &str) -> Self {
        self.except(token, Action::AsText)
    }

    /// This policy, except that `token` is an error.
    #[must_use]
    pub fn refuse(self, token: &str) -> Self {
        self.except(token, Action::Refuse)
    }

    fn except(mut self, token: &str, action: Action) -> Self {
        self.exceptions.insert(token.to_owned(), action);
        self
    }

    pub(crate) fn action_for(&self, token: &str) -> Action {
        self.exceptions.get(token).copied().unwrap_or(self.default)
    }

    pub(crate) fn is_all_text(&self) -> bool {
        self.default == Action::AsText && self.exceptions.is_empty()
    }

    #[inline]
    pub(crate) fn allows_all(&self) -> bool {
        self.default == Action::Allow
            && self.exceptions.values().all(|&other| other == Action::Allow)
    }

    pub(crate) fn named_tokens(&self) -> impl Iterator<Item = &str> {
        self.exceptions.keys().map(String::as_str)
    }
}

/// [`SpecialPolicy::AS_TEXT`] as a static, for callers that need a long-lived reference to it.
pub(crate) static AS_TEXT: SpecialPolicy = SpecialPolicy::AS_TEXT;
