//! How error messages refer to options.
//!
//! An error often suggests changing an option. A Rust program knows the option as a field, such as
//! `shard_tokens`. A user of the command knows it as a flag, such as `--shard-tokens`. So messages
//! never spell an option themselves. They ask a [`Naming`].

#![cfg_attr(not(feature = "corpus"), allow(dead_code))]

/// An option that a message asks the user to set, change or remove.
#[derive(Clone, Copy, Debug)]
pub enum Mention<'a> {
    /// An option, by the name of its field.
    Option(&'a str),
    /// An option, set to a particular value.
    Value {
        /// The field.
        option: &'a str,
        /// The value, in lower case.
        value: &'a str,
    },
    /// The option that resumes an earlier run.
    Resume,
    /// The option that overwrites an earlier run's output.
    Overwrite,
}

/// Spells each [`Mention`] as the user would write it. The default suits a Rust program.
#[derive(Clone, Copy)]
pub struct Naming(pub fn(Mention<'_>) -> String);

impl Default for Naming {
    fn default() -> Self {
        Self(|mention| match mention {
            Mention::Option(option) => format!("`{option}`"),
            Mention::Value { option, value } => format!("`{option}` set to {value}"),
            Mention::Resume => "`Existing::Resume`".into(),
            Mention::Overwrite => "`Existing::Overwrite`".into(),
        })
    }
}

impl Naming {
    pub(crate) fn option(self, option: &str) -> String {
        self.0(Mention::Option(option))
    }

    pub(crate) fn value(self, option: &str, value: &str) -> String {
        self.0(Mention::Value { option, value })
    }

    pub(crate) fn resume(self) -> String {
        self.0(Mention::Resume)
    }

    pub(crate) fn overwrite(self) -> String {
        self.0(Mention::Overwrite)
    }
}
