//! How a model writes a conversation as text.

use std::collections::BTreeMap;

/// The name of the template that is used unless another is asked for.
pub(crate) const DEFAULT_TEMPLATE: &str = "default";

/// The name of the template that is preferred for a conversation with tools.
pub(crate) const TOOL_TEMPLATE: &str = "tool_use";

/// A model's Jinja templates, and the tokens that they may refer to by name.
#[derive(Clone, PartialEq, Eq, Debug, Default)]
pub(crate) struct ChatTemplates {
    /// The source of each template, by its name.
    pub sources: BTreeMap<String, String>,
    /// The text of each variable such as `eos_token`. The text is empty if the model says that it
    /// has no such token.
    pub named_tokens: BTreeMap<String, String>,
}

impl ChatTemplates {
    pub fn is_empty(&self) -> bool {
        self.sources.is_empty()
    }

    /// Drops what has no effect, so that it does not change the fingerprint. `of_roles` gives the
    /// names that the roles imply.
    pub(super) fn canonical(mut self, of_roles: &BTreeMap<String, String>) -> Self {
        self.sources.retain(|_, source| !source.is_empty());
        if self.is_empty() && self.named_tokens == *of_roles { Self::default() } else { self }
    }
}
