//! The fields with which a message or a row says that it must not be trained on.

use crate::chat::data::Data;
use crate::error::{Error, Result, refused};

/// These only ever switch an answer off. OpenAI has `weight`, ms-swift `loss` and `loss_scale`, and
/// slime `step_loss_mask`.
const OF_ANSWERS: [&str; 5] = ["weight", "loss", "loss_scale", "step_loss_mask", "trainable"];

/// These can also switch a question on. LLaMA-Factory has `loss_weight`, verl `loss_mask`, and
/// axolotl `train` and `training`.
const OF_ANY_ROLE: [&str; 4] = ["loss_weight", "loss_mask", "train", "training"];

/// axolotl's masks for some characters of a message.
const OF_CHARACTERS: [&str; 2] = ["train_detail", "training_detail"];

/// KTO's verdict on a row, as TRL and LLaMA-Factory name it.
const VERDICTS: [&str; 2] = ["label", "kto_tag"];

pub(super) fn is_flag(name: &str) -> bool {
    OF_ANSWERS.contains(&name) || OF_ANY_ROLE.contains(&name) || OF_CHARACTERS.contains(&name)
}

/// Whether a message's field `name` may keep it from being trained on, though it is no flag.
pub(super) fn is_mark(name: &str) -> bool {
    VERDICTS.contains(&name) || name == "masked"
}

/// torchtune's `masked` is the opposite of a flag.
pub(super) fn is_masked_by(mark: &str, value: &Data<'_>) -> Result<bool> {
    match mark {
        "masked" => is_on(mark, value),
        verdict => Ok(why_masked(verdict, value)?.is_some()),
    }
}

pub(super) fn may_train_a_question(name: &str) -> bool {
    OF_ANY_ROLE.contains(&name)
}

/// The constant for a column's name, if the column is a flag or a verdict.
pub(super) fn of_row(name: &str) -> Option<&'static str> {
    OF_ANSWERS.iter().chain(&OF_ANY_ROLE).chain(&VERDICTS).find(|known| **known == name).copied()
}

/// True or false, also as CSV spells them.
fn truth(value: &Data<'_>) -> Option<bool> {
    match value {
        Data::Bool(value) => Some(*value),
        Data::Text(text) => text.trim().to_lowercase().parse().ok(),
        _ => None,
    }
}

fn number(value: &Data<'_>) -> Option<f64> {
    match value {
        Data::Integer(number) => Some(*number as f64),
        Data::Float(number) => Some(*number),
        Data::Text(text) => text.trim().parse().ok(),
        _ => None,
    }
}

/// Whether the flag `name` says to train. Labels cannot weigh a token, so it must be all or nothing.
pub(super) fn is_on(name: &str, value: &Data<'_>) -> Result<bool> {
    match (truth(value), number(value)) {
        (Some(is_on), _) => Ok(is_on),
        (_, Some(number @ (0.0 | 1.0))) => Ok(number == 1.0),
        (_, Some(number)) => Err(cannot_honour(name, &number.to_string())),
        _ => Err(cannot_honour(name, value.kind())),
    }
}

fn cannot_honour(name: &str, value: &str) -> Error {
    refused(format!(
        "`{name}` is {value}, but a turn is either trained on or not; make it 0 or 1, or remove it"
    ))
}

pub(crate) fn is_verdict(name: &str) -> bool {
    VERDICTS.contains(&name)
}

/// Whether a KTO row with these `flags` has a good answer.
pub(crate) fn verdict<'a, 'b: 'a>(
    flags: impl Iterator<Item = (&'static str, &'a Data<'b>)>,
) -> Result<bool> {
    let mut found = None;
    for (name, value) in flags.filter(|(name, _)| is_verdict(name)) {
        let is_good = is_on(name, value).map_err(|_| {
            refused(format!("`{name}` must say whether the answer is good; make it true or false"))
        })?;
        if found.replace(is_good) == Some(!is_good) {
            return Err(refused("`label` and `kto_tag` disagree; remove one"));
        }
    }
    found.ok_or_else(|| {
        refused("`label` is missing or null; make it true or false, or drop the row")
    })
}

/// Why the column `name` forbids training on its row, if it does.
pub(crate) fn why_masked(name: &str, value: &Data<'_>) -> Result<Option<String>> {
    let is_trained = match truth(value) {
        _ if value.text() == Some("") => true,
        Some(is_trained) => is_trained,
        // Any other loss of a whole row is one that was measured.
        None if name == "loss" => number(value) != Some(0.0),
        None if VERDICTS.contains(&name) => return check_class(name, value).map(|()| None),
        None => is_on(name, value)?,
    };
    Ok((!is_trained).then(|| format!("its `{name}` says not to train on it")))
}

/// A label that is neither true nor false is the row's class, unless it could mean "bad".
fn check_class(name: &str, value: &Data<'_>) -> Result<()> {
    let word = value.text().unwrap_or_default().trim().to_lowercase();
    let is_doubtful = number(value).is_some_and(|number| number < 1.0)
        || matches!(value, Data::List(all) if all.contains(&Data::Bool(false)))
        || ["bad", "undesirable", "rejected"].contains(&&*word);
    match is_doubtful {
        false => Ok(()),
        true => Err(refused(format!(
            "`{name}` may mark this answer as bad, or may be its class; make that column true or \
             false, or give it another name"
        ))),
    }
}
