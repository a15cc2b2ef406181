//! The options whose value is one of a few words.

/// Derives the lower-case names that a corpus job's manifest and the command use.
macro_rules! choices {
    ($($item:item)*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[cfg_attr(feature = "corpus", derive(serde::Serialize, serde::Deserialize))]
        #[cfg_attr(feature = "corpus", serde(rename_all = "lowercase"))]
        #[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
        #[non_exhaustive]
        $item
    )*};
}

choices! {
    /// Which tokens of a conversation get a label.
    #[derive(Default)]
    pub enum TrainOn {
        /// Each turn of the assistant, from after its generation prompt through its end-of-turn
        /// token. A message whose `weight` is 0 gets no labels.
        #[default]
        Assistant,
        /// The last turn of the assistant.
        Last,
        /// Every token, even those of a prompt or of a message with no weight.
        All,
    }

    /// What becomes of a conversation that is longer than the limit.
    #[derive(Default)]
    pub enum Overflow {
        /// Its first tokens are kept.
        #[default]
        Cut,
        /// Its row is left out.
        Drop,
        /// It is an error.
        Error,
    }

    /// What becomes of a row that has no token to train on.
    #[derive(Default)]
    pub enum NoLabels {
        /// It is an error.
        #[default]
        Error,
        /// It is left out.
        Drop,
    }

    /// How the rows of a data set hold conversations.
    pub enum Layout {
        /// One column of messages, with `role` and `content`, or with ShareGPT's `from` and `value`.
        Messages,
        /// `instruction` and `output`, and perhaps `input`, `system` and `history`.
        Alpaca,
        /// `prompt` and `completion`, each a text or messages. Only the completion is trained on.
        Completion,
        /// `chosen` and `rejected`, and perhaps a prompt. Each gets its own ids and labels.
        Preference,
        /// One answer, with a `label` that says whether it is good. Bad answers are kept, and the
        /// output has that label.
        Kto,
    }
}
