//! What a message calls an option.
//!
//! A remedy often names an option. To a program that is a field, and to a user of the command it is
//! a flag. So messages never spell an option themselves: they ask the job's [`Naming`].

/// Something that a message asks the user to give, to change or to drop.
#[derive(Clone, Copy, Debug)]
pub enum Mention<'a> {
    /// A field of `Options` or `Output`.
    Option(&'a str),
    /// Such a field with a value.
    Value {
        /// The field.
        option: &'a str,
        /// The value, in lower case.
        value: &'a str,
    },
    /// Going on with earlier work.
    Resume,
    /// Replacing earlier work.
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
