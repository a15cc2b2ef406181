//! Why a sound conversation gives no row for training, and which option would change that.

use crate::error::naming::Naming;
use crate::error::{Error, refused};

pub(crate) struct Misfit {
    pub cause: String,
    pub advice: Advice,
    /// Whether the options say to leave such a row out. If not, it is an error.
    pub is_dropped: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "corpus", derive(serde::Serialize, serde::Deserialize))]
pub(crate) enum Advice {
    LengthenOrCut,
    LengthenOrDrop,
    MendOrDrop,
    RemoveOrDrop,
    DropOrJudge,
    ReadPairs,
    KeepOneRow,
}

impl Misfit {
    pub fn into_error(self, naming: Naming) -> Error {
        refused(format!("{}; {}", self.cause, self.advice.in_words(naming)))
    }
}

impl Advice {
    pub fn in_words(self, naming: Naming) -> String {
        let (max_length, drop) = (naming.option("max_length"), naming.value("no_labels", "drop"));
        match self {
            Self::LengthenOrCut => {
                format!("raise {max_length}, or use {} or drop", naming.value("overflow", "cut"))
            }
            Self::LengthenOrDrop => format!("raise {max_length}, or use {drop}"),
            Self::MendOrDrop => format!("check its roles and weights, or use {drop}"),
            Self::RemoveOrDrop => format!("remove such rows, or use {drop}"),
            Self::DropOrJudge => {
                let kto = naming.value("layout", "kto");
                format!("remove such rows, or use {drop}; to keep them for KTO, use {kto}")
            }
            Self::KeepOneRow => {
                let last = naming.value("train_on", "last");
                format!("use {last}, or {}", naming.value("split_turns", "false"))
            }
            Self::ReadPairs => {
                format!("if all rows are pairs, use {}", naming.value("layout", "preference"))
            }
        }
    }
}
