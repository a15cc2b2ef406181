//! The names by which a special token gets a role. These lists are part of the stored form: a saved
//! tokenizer leaves out each role that they give. So they must never change.

pub(super) const BOS_NAMES: [&str; 4] =
    ["<|begin_of_text|>", "<|startoftext|>", "<s>", "<｜begin▁of▁sentence｜>"];
pub(super) const EOS_NAMES: [&str; 4] =
    ["<|endoftext|>", "<|end_of_text|>", "</s>", "<｜end▁of▁sentence｜>"];
pub(super) const PAD_NAMES: [&str; 3] = ["<pad>", "[PAD]", "<｜▁pad▁｜>"];
